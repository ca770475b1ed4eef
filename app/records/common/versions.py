"""Versioning of records, where a version is in force from its `valid_from`."""

from collections.abc import Sequence
from datetime import date

import polars as pl
from sqlalchemy import ColumnElement, Subquery, Table, func, select

from app.core.clock import get_today
from app.records.common.record_type import WriteResult, find_changed_rows, find_source_import_ids
from app.records.common.types import ROW


def build_dated_versions(
    rows: pl.DataFrame, stored: pl.DataFrame, key: Sequence[str]
) -> tuple[pl.DataFrame, WriteResult]:
    """Return the `rows` to insert as new versions, and the result of inserting them.

    A dated row is compared with the stored version of the same date, and an undated row with the
    latest one. An undated change gets today as its `valid_from`.

    Args:
        rows: Incoming rows, with `key`, `valid_from` and `ROW`. The result counts distinct `ROW`s.
        stored: Every stored version of those keys, with `key`, `valid_from` and `import_id`.
        key: The columns that identify a record.
    """
    stored = stored.sort("valid_from", "import_id")
    # Beside dated rows of its key, an undated one is the first version rather than a change.
    key_has_dates = pl.col("valid_from").count().over(key) > 0
    dated = find_changed_rows(
        rows.filter(key_has_dates), stored.unique([*key, "valid_from"], keep="last"), ["valid_from"]
    )
    undated = find_changed_rows(rows.remove(key_has_dates), stored.unique(key, keep="last"))
    change_date = pl.when(has_stored_key(undated, stored, key)).then(get_today())
    versions = pl.concat([dated, undated.with_columns(valid_from=change_date)])
    is_change = has_stored_key(versions, stored, key)
    replaced_count = versions.filter(is_change)[ROW].n_unique()
    # A first version is backfilled, so it affects every earlier date.
    effective_on = pl.when(is_change).then("valid_from").fill_null(date.min).min()
    return versions, WriteResult(
        accepted=versions[ROW].n_unique() - replaced_count,
        replaced=replaced_count,
        effective_on=versions.select(effective_on).item(),
        dependency_import_ids=find_source_import_ids(stored, rows, key),
    )


def has_stored_key(rows: pl.DataFrame, stored: pl.DataFrame, key: Sequence[str]) -> pl.Series:
    """Return, for each of `rows`, whether a `stored` row has the same `key` columns."""
    stored_keys = stored.select(key).unique().with_row_index("stored_index")
    matches = rows.select(key).join(
        stored_keys, key, "left", nulls_equal=True, maintain_order="left"
    )
    return matches["stored_index"].is_not_null()


def select_latest_versions(
    table: Table, key: Sequence[str], effective_on: ColumnElement[date]
) -> Subquery:
    """Select the row of each `key` with the latest `effective_on`, and then the latest import."""
    rank = func.row_number().over(
        partition_by=table.c[*key], order_by=(effective_on.desc(), table.c.import_id.desc())
    )
    ranked = select(table, rank.label("version_rank")).subquery()
    return select(ranked).where(ranked.c.version_rank == 1).subquery()
