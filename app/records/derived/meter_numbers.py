"""The derived table of meter numbers, which finds the customers of a meter. A search builds it."""

from dataclasses import dataclass
from functools import partial

import polars as pl
from sqlalchemy import select

from app.db.dataframes import build_in_clause, read_frame
from app.records.common.tables import customer_numbers
from app.records.derived.packed_readings import EncodedRows, fetch_rows
from app.records.derived.store import DerivedTable
from app.records.readings.partitions import CustomerPartition
from app.records.snapshot import CustomerSnapshot

FORMAT_VERSION = 1
# A shorter text must equal the whole number, since it is the end of too many.
MIN_SUFFIX_LENGTH = 4


@dataclass(frozen=True)
class _EncodedMeters:
    rows: EncodedRows

    def decode(self) -> pl.DataFrame:
        """Return `customer_no` and `meter_key` of each meter that has a reading."""
        rows = self.rows.decode(["meter_id"])
        meter_id = pl.col("meter_id") if "meter_id" in rows.columns else pl.lit(None, pl.String)
        meters = rows.with_columns(meter_id=meter_id).select("customer_no", "meter_id").unique()
        return meters.drop_nulls().select("customer_no", meter_key=_normalize(pl.col("meter_id")))


def find_meter_customers(snapshot: CustomerSnapshot, text: str) -> pl.DataFrame:
    """Return `customer_no` and `is_exact` of each meter, past or current, whose id ends in `text`.

    Case, separators and leading zeros are ignored.
    """
    typed, key = pl.select(typed=_strip_separators(pl.lit(text)), key=_normalize(pl.lit(text))).row(
        0
    )
    is_exact = (pl.col("meter_key") == key) & bool(typed)
    is_suffix = pl.col("meter_key").str.ends_with(typed) & (len(typed) >= MIN_SUFFIX_LENGTH)
    # The stored segments serve every caller, so they are built from all regions.
    with snapshot.suspend_scope() as unscoped:
        name = f"{snapshot.utility} meter numbers"
        fetch = partial(_fetch_meters, unscoped)
        table = DerivedTable(unscoped, name, str(FORMAT_VERSION), ["readings"], fetch)
        matches = pl.concat(
            rows.filter(is_exact | is_suffix).select("customer_no", is_exact=is_exact)
            for rows in table.iter_batches()
        )
    customer_no = customer_numbers.c.customer_no
    in_scope = select(customer_no).where(build_in_clause(customer_no, matches["customer_no"]))
    return matches.join(read_frame(snapshot.connection, in_scope), "customer_no", "semi")


def _fetch_meters(snapshot: CustomerSnapshot, partition: CustomerPartition) -> _EncodedMeters:
    return _EncodedMeters(fetch_rows(snapshot.connection, partition, snapshot.utility))


def _strip_separators(meter_id: pl.Expr) -> pl.Expr:
    return meter_id.str.to_uppercase().str.replace_all(r"[\W_]+", "")


def _normalize(meter_id: pl.Expr) -> pl.Expr:
    return _strip_separators(meter_id).str.strip_chars_start("0")
