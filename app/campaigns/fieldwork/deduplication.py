"""Comparing an inspector's posted rows with the stored records that have the same key."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import to_jsonable_python
from sqlalchemy import Connection, Date, Integer, Select, Table, Text, any_, bindparam, select
from sqlalchemy.dialects.postgresql import ARRAY

from app.campaigns.fieldwork.writable_columns import FIELD_COLUMNS
from app.db.pagination import RowDict
from app.records.inspections.findings import resolve_loss_types
from app.records.inspections.lookup import format_records
from app.records.inspections.service import format_inspections
from app.records.inspections.tables import inspections, submissions, versions


@dataclass(frozen=True)
class RowMatch:
    """How a posted row relates to what is stored.

    - `new`: its key is free.
    - `taken`: its key belongs to a record of someone else.
    - `repeat`: it equals the inspector's own `record`.
    - `superseded`: it equals a version by this inspector that was corrected or voided since.
    - `differs`: a record by this inspector has its key and different content.
    """

    kind: Literal["new", "taken", "repeat", "superseded", "differs"]
    record: RowDict = field(default_factory=dict)
    # The import that wrote `record`, if that is accepted.
    import_id: int | None = None


def _select_by_keys(source: Table) -> Select[*tuple[Any, ...]]:
    is_customer = (
        source.c.customer_id == any_(bindparam("customer_ids", type_=ARRAY(Text)))
        if source is submissions
        else source.c.customer_no == any_(bindparam("customer_nos", type_=ARRAY(Integer)))
    )
    is_day = source.c.inspected_on == any_(bindparam("days", type_=ARRAY(Date)))
    return select(source).where(
        (source.c.inspection_id == any_(bindparam("inspection_ids", type_=ARRAY(Text))))
        | (source.c.inspection_id.is_(None) & is_customer & is_day)
    )


# In this order, a concurrent acceptance or voiding is seen in its source or in its target table.
_QUERIES = (
    _select_by_keys(submissions).where(
        submissions.c.recorded_by == any_(bindparam("inspectors", type_=ARRAY(Text)))
    ),
    # The lock keeps an undo from removing the rows that this request acknowledges.
    _select_by_keys(inspections).with_for_update(read=True, key_share=True),
    _select_by_keys(versions),
)


def build_inspection_key(row: RowDict) -> Hashable:
    """Build the key of `row` without its utility, which may be inferred differently later."""
    is_no_access = row["outcome"] == "no_access"
    return row["inspection_id"] or (row["customer_id"], row["inspected_on"], is_no_access)


def match_rows(connection: Connection, rows: Sequence[RowDict]) -> list[RowMatch]:
    """Match each completed row. Only the records of its `recorded_by` are compared by content."""
    rows_without_id = [row for row in rows if not row["inspection_id"]]
    parameters = {
        "inspectors": list({row["recorded_by"] for row in rows}),
        "inspection_ids": [row["inspection_id"] for row in rows if row["inspection_id"]],
        "customer_ids": [row["customer_id"] for row in rows_without_id],
        "customer_nos": [row["customer_no"] for row in rows_without_id],
        "days": list({row["inspected_on"] for row in rows_without_id}),
    }
    stored_records = [
        dict(record)
        for query in _QUERIES
        for record in connection.execute(query, parameters).mappings()
    ]
    if not stored_records:
        return [RowMatch("new")] * len(rows)
    by_key = defaultdict(list)
    for record, formatted in zip(
        stored_records, format_records(connection, stored_records), strict=True
    ):
        by_key[build_inspection_key(record)].append(record | {"formatted": formatted})
    return [
        _match_row(connection, row | {"ntl_type": ntl_type}, by_key[build_inspection_key(row)])
        for row, ntl_type in zip(rows, resolve_loss_types(connection, rows), strict=True)
    ]


def _match_row(connection: Connection, row: RowDict, candidates: Sequence[RowDict]) -> RowMatch:
    if not row["inspection_id"]:
        candidates = [record for record in candidates if _has_same_utility(row, record)]
    own_records = [record for record in candidates if record["recorded_by"] == row["recorded_by"]]
    equal_records = [
        record
        for record in own_records
        if _has_same_utility(row, record)
        and (record["customer_id"], record["campaign_id"])
        == (row["customer_id"], row["campaign_id"])
        and _has_same_content(row, record["formatted"])
    ]
    if current := next(filter(_is_current, equal_records), None):
        return RowMatch("repeat", current["formatted"], current.get("import_id"))
    if equal_records:
        # The office may have changed only the customer or the key, in a review or a correction.
        query = select(inspections).where(
            inspections.c.id.in_({record["id"] for record in equal_records})
        )
        for accepted in connection.execute(query).mappings().all():
            if _has_same_content(
                row, formatted := format_inspections(connection, [dict(accepted)])[0]
            ):
                return RowMatch("repeat", formatted, accepted["import_id"])
        return RowMatch("superseded")
    if any(map(_is_key_reserved, own_records)):
        return RowMatch("differs")
    inspection_records = (record for record in candidates if "review_status" not in record)
    return RowMatch("taken" if any(map(_is_key_reserved, inspection_records)) else "new")


def _has_same_utility(row: RowDict, record: RowDict) -> bool:
    is_inferred = "stated" not in (row["utility_source"], record["utility_source"])
    return bool(
        row["utility"] == record["utility"]
        or (is_inferred and row["campaign_id"] == record["campaign_id"])
    )


def _has_same_content(row: RowDict, formatted: RowDict) -> bool:
    """Compare what the inspector wrote, and not the columns that the office has added since."""
    return all(row[name] == formatted[name] for name in FIELD_COLUMNS) and all(
        value == to_jsonable_python(formatted.get(name))
        for name, value in row["attributes"].items()
    )


def _is_current(record: RowDict) -> bool:
    return record.get("superseded_at") is None and record.get("review_status") != "accepted"


def _is_key_reserved(record: RowDict) -> bool:
    """Return whether `record` blocks its key for new rows.

    An `inspection_id` stays reserved after a voiding or a review. A natural key does not.
    """
    if record["inspection_id"]:
        return record.get("superseded_at") is None or record.get("voided", False)
    return _is_current(record) and record.get("review_status") != "rejected"
