"""Superseded versions of inspections."""

from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    case,
    func,
    insert,
    literal,
    null,
    select,
    union_all,
)

from app.records.inspections.tables import inspections, versions

INSPECTION_COLUMNS = tuple(inspections.c.keys())


def archive_versions(
    connection: Connection,
    condition: ColumnElement[bool],
    import_id: int,
    actor: str | None,
    *,
    voided: bool = False,
) -> None:
    """Copy the inspections that meet `condition` to `versions`. The caller has locked them."""
    supersession = {
        "voided": literal(voided),
        "superseded_by_import_id": literal(import_id),
        "superseded_by": literal(actor, versions.c.superseded_by.type),
        # Not now(): a transaction that began earlier may get the row lock later.
        "superseded_at": func.statement_timestamp(),
    }
    rows = select(*inspections.c, *supersession.values()).where(condition)
    connection.execute(insert(versions).from_select([*INSPECTION_COLUMNS, *supersession], rows))


def select_all_versions() -> Select[*tuple[Any, ...]]:
    """Select the superseded and the current versions, each inspection's oldest first.

    `version_status` is `corrected`, `voided` or `current`.
    """
    supersession_columns = versions.c[
        "version_id", "superseded_by_import_id", "superseded_by", "superseded_at"
    ]
    status = case((versions.c.voided, "voided"), else_="corrected").label("version_status")
    rows = union_all(
        select(*versions.c[*INSPECTION_COLUMNS], *supersession_columns, status),
        select(
            inspections,
            *(null().cast(column.type) for column in supersession_columns),
            literal("current"),
        ),
    ).subquery()
    # The rows of one import share `recorded_at`, and their `id`s are random.
    tie_breakers = (
        func.min(rows.c[name]).over(partition_by=rows.c.id)
        for name in ("customer_no", "inspected_on")
    )
    return select(rows).order_by(
        rows.c.recorded_at, *tie_breakers, rows.c.id, rows.c.version_id.nulls_last()
    )
