"""Storing the single inspections of many concurrent office requests with one set of statements.

Only inspections that are new, valid and already normalized are stored here. Any other is left to
`inspections.post_inspection`, which normalizes it or reports its error.
"""

from collections.abc import Sequence
from itertools import compress

from sqlalchemy import Connection, Integer, Text, any_, bindparam, delete, select
from sqlalchemy.dialects.postgresql import ARRAY

from app.db.pagination import RowDict
from app.ingestion.inspection_rows import (
    allocate_import_ids,
    build_row,
    complete_rows,
    flag_normalized_rows,
    insert_rows,
    publish_rows,
    read_attribute_types,
)
from app.records.common.customer_keys import NO_CUSTOMER
from app.records.inspections.schemas import Inspection
from app.records.inspections.tables import inspections, versions

_RELATED_VERSIONS = select(*versions.c["inspection_id", "customer_no", "inspected_on"]).where(
    (versions.c.inspection_id == any_(bindparam("inspection_ids", type_=ARRAY(Text))))
    | (versions.c.customer_no == any_(bindparam("customer_nos", type_=ARRAY(Integer))))
)


def store_new_inspections(
    connection: Connection, posts: Sequence[tuple[Inspection, str]]
) -> list[RowDict | None]:
    """Store (inspection, key name) pairs. Return each as stored, or None if it was not stored."""
    attribute_types = read_attribute_types(connection, [inspection for inspection, _ in posts])
    # Each inspection is a separate import, so that it can be undone alone.
    import_ids = allocate_import_ids(connection, len(posts))
    rows = [
        build_row(*post) | {"import_id": import_id}
        for post, import_id in zip(posts, import_ids, strict=True)
    ]
    normalized = list(compress(rows, flag_normalized_rows(rows, attribute_types)))
    complete_rows(connection, normalized)
    resolved = [row for row in normalized if row["customer_no"] != NO_CUSTOMER]
    stored = _delete_possible_repeats(connection, insert_rows(connection, resolved))
    published_by_id = {row["id"]: row for row in publish_rows(connection, stored, attribute_types)}
    return [published_by_id.get(row["id"]) for row in rows]


def _delete_possible_repeats(connection: Connection, inserted: list[RowDict]) -> list[RowDict]:
    """Delete the rows that may repeat a voided or corrected version, and return the others.

    It runs after the insert, so that it also sees a voiding that the insert had to wait for.
    """
    parameters = {
        "inspection_ids": [row["inspection_id"] for row in inserted if row["inspection_id"]],
        "customer_nos": [row["customer_no"] for row in inserted],
    }
    related_versions = connection.execute(_RELATED_VERSIONS, parameters).all()
    version_keys = {
        inspection_id or (customer_no, day) for inspection_id, customer_no, day in related_versions
    }
    repeat_ids = {
        row["id"]
        for row in inserted
        if (row["inspection_id"] or (row["customer_no"], row["inspected_on"])) in version_keys
    }
    if repeat_ids:
        connection.execute(delete(inspections).where(inspections.c.id.in_(repeat_ids)))
    return [row for row in inserted if row["id"] not in repeat_ids]
