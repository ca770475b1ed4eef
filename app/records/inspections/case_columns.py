"""The rules of `CASE_COLUMNS`, which the billing system writes and no model or inspector reads."""

from datetime import date

import polars as pl
from sqlalchemy import Connection, select

from app.db.dataframes import read_frame
from app.db.pagination import RowDict
from app.records.inspections.keys import match_ids
from app.records.inspections.schemas import AMOUNT_COLUMNS, CASE_COLUMNS
from app.records.inspections.tables import versions
from models.i18n.lazy import lazy_gettext

# The effective date of a write that changes only `CASE_COLUMNS`. No data version counts it.
NEVER_EFFECTIVE = date.max
STRAY_AMOUNT_CAUSE = lazy_gettext(
    "has an amount for an inspection that never found a loss. Check its key, or give its outcome "
    "too"
)


def mask_case_columns(inspection: RowDict) -> RowDict:
    """Return a formatted `inspection` as an inspector sees it, with null in `CASE_COLUMNS`."""
    return inspection | dict.fromkeys(CASE_COLUMNS)


def fill_case_columns(rows: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """Fill the nulls in `CASE_COLUMNS` of `rows` from the row of `stored` with the same `key`."""
    joined = rows.join(stored.select("key", *CASE_COLUMNS), "key", "left", maintain_order="left")
    filled = (pl.coalesce(name, f"{name}_right") for name in CASE_COLUMNS)
    return joined.with_columns(filled).select(rows.columns)


def flag_stray_amounts(
    connection: Connection, rows: pl.DataFrame, old_rows: pl.DataFrame
) -> pl.Series:
    """Flag the corrections that add a first amount to an inspection that was never a loss.

    Such a row probably matched the wrong inspection. One that states `outcome` is not flagged.

    Args:
        rows: The stated values, with `outcome` and `AMOUNT_COLUMNS`.
        old_rows: The stored version of each row, with the same columns and `id`.
    """
    has_amount = pl.any_horizontal(pl.col(*AMOUNT_COLUMNS).fill_null(0) > 0)
    is_stray = rows.select(has_amount & pl.col("outcome").is_null()).to_series()
    is_stray &= old_rows.select(~has_amount & (pl.col("outcome") != "ntl")).to_series()
    if not is_stray.any():
        return is_stray
    query = select(versions.c.id).filter_by(outcome="ntl")
    overturned = read_frame(
        connection, query.where(match_ids(versions, old_rows["id"].filter(is_stray)))
    )
    return is_stray & ~old_rows["id"].is_in(overturned["id"].implode())
