"""Storing and reading the outcomes that need a review. See `tables.submissions`."""

from collections.abc import Iterator, Sequence
from uuid import UUID

import polars as pl
from sqlalchemy import Connection, case, func, insert, select, update

from app.db.batch_insert import build_insert_statement
from app.db.pagination import RowDict
from app.records.common import attributes
from app.records.inspections.findings import resolve_loss_types
from app.records.inspections.schemas import Inspection
from app.records.inspections.tables import IS_LAST_SUBMISSION, IS_UNACCEPTED, submissions

EXPORT_BATCH_SIZE = 20_000
CONTENT_COLUMNS = ("id", *Inspection.model_fields, "utility_source", "attributes", "recorded_by")
_INSERT = build_insert_statement(submissions, [*CONTENT_COLUMNS, "review_reason"])


def insert_pending(connection: Connection, rows: Sequence[RowDict]) -> list[RowDict]:
    """Store completed `rows`, each with a `review_reason`, and return them formatted."""
    if rows:
        connection.execute(_INSERT, {"rows": rows})
    return format_submissions(connection, [row | {"review_status": "pending"} for row in rows])


def find_unaccepted(
    connection: Connection, inspection_uuid: UUID, *, for_update: bool = False
) -> RowDict | None:
    """Return the last version of a submission, unless it is accepted or does not exist."""
    query = select(submissions).filter_by(id=inspection_uuid).where(IS_UNACCEPTED)
    row = connection.execute(query.with_for_update() if for_update else query).mappings().first()
    return None if row is None else dict(row)


def replace_pending(connection: Connection, old_row: RowDict, new_row: RowDict) -> None:
    """Update the locked submission `old_row` in place to `new_row`, and archive `old_row`."""
    earlier = {name: value for name, value in old_row.items() if name != "submission_id"}
    connection.execute(
        insert(submissions).values(earlier | {"superseded_at": func.clock_timestamp()})
    )
    statement = update(submissions).filter_by(submission_id=old_row["submission_id"])
    connection.execute(statement.values({name: new_row[name] for name in CONTENT_COLUMNS}))


def count_pending(connection: Connection, customer_id: str | None = None) -> dict[str, int]:
    """Return the number of pending outcomes per inspector name, the largest first."""
    query = select(submissions.c.recorded_by, func.count()).filter_by(review_status="pending")
    if customer_id is not None:
        query = query.filter_by(customer_id=customer_id)
    query = query.where(IS_LAST_SUBMISSION).group_by("recorded_by")
    return dict(connection.execute(query.order_by(func.count().desc(), "recorded_by")).all())


def format_submissions(
    connection: Connection, rows: Sequence[RowDict], *, for_office: bool = False
) -> list[RowDict]:
    """Format `rows` for a response. A `review_reason` may reveal another inspector's record."""
    names = ["id", *Inspection.model_fields, "review_status"]
    names += ["review_reason", "recorded_by"] if for_office else []
    return [
        row["attributes"] | {name: row[name] for name in names} | {"ntl_type": ntl_type}
        for row, ntl_type in zip(rows, resolve_loss_types(connection, rows), strict=True)
    ]


def export_unaccepted(connection: Connection, *, history: bool) -> Iterator[pl.DataFrame]:
    """Yield the pending and rejected outcomes. With `history`, also every superseded version."""
    status = case((IS_LAST_SUBMISSION, "current"), else_="corrected").label("version_status")
    is_exported = submissions.c.review_status != "accepted" if history else IS_UNACCEPTED
    query = select(*submissions.c["submission_id", *CONTENT_COLUMNS, "review_status"], status)
    query = query.where(is_exported).order_by("submission_id").limit(EXPORT_BATCH_SIZE)
    last_id = 0
    while True:
        batch = query.where(submissions.c.submission_id > last_id)
        if (rows := attributes.read_rows(connection, "inspections", batch)).is_empty():
            return
        yield rows
        last_id = rows["submission_id"].sort()[-1]
