"""Fetching a partition's readings, with the customer multipliers that interpret them."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

import polars as pl
from sqlalchemy import Connection, func, select

from app.db.dataframes import EncodedQueryResult, fetch_encoded
from app.records.common.attributes import get_attribute_types
from app.records.common.columns import normalize_column_name
from app.records.customers.tables import customers
from app.records.derived.packed_readings import EncodedRows, fetch_rows
from app.records.readings.partitions import CustomerPartition
from app.records.readings.schemas import INTERNAL_COLUMNS
from models.core.schemas import READING_SCHEMA
from models.core.types import Utility

if TYPE_CHECKING:
    from models.point_in_time.reading_history import ReadingHistory


@dataclass(frozen=True)
class EncodedReadings:
    """Fetched readings, which another thread can decode without a database connection."""

    segments: EncodedRows
    # The versions of the customers' `multiplier` attribute, if there is one.
    multipliers: EncodedQueryResult | None

    def decode(self, columns: Collection[str] | None = None) -> pl.DataFrame:
        """Decode `segments.BASE_SCHEMA` and the stored ones among `columns` (or all).

        With meter indexes and customer multipliers, the result also has `customer_multiplier`.
        """
        rows = self.segments.decode(None if columns is None else [*columns, *INTERNAL_COLUMNS])
        if self.multipliers is None or "index_end" not in rows.columns:
            return rows
        return rows.with_columns(_match_multipliers(rows, self.multipliers.decode()))

    def decode_history(self, attribute_columns: Collection[str] = ()) -> ReadingHistory:
        """Decode `READING_SCHEMA` and `attribute_columns`, and resolve the versions."""
        # Imported lazily: it loads numba, which most imports of readings do not need.
        from models.point_in_time.reading_history import ReadingHistory

        columns = [*READING_SCHEMA, *attribute_columns]
        if self.multipliers:
            return ReadingHistory(self.decode(columns))
        return ReadingHistory(self.segments.decode_arrays([*columns, *INTERNAL_COLUMNS]))


def fetch_readings(
    connection: Connection,
    partition: CustomerPartition,
    utility: Utility,
    attribute_names: Collection[str] | None = None,
) -> EncodedReadings:
    """Fetch every version of the readings of `partition`, for one utility.

    `attribute_names` are those of the customers, if the caller has them already.
    """
    encoded_segments = fetch_rows(connection, partition, utility)
    if not encoded_segments.parts:
        return EncodedReadings(encoded_segments, None)
    if attribute_names is None:
        attribute_names = get_attribute_types(connection, "customers")
    name = next(
        (name for name in attribute_names if normalize_column_name(name) == "multiplier"), None
    )
    if name is None:
        return EncodedReadings(encoded_segments, None)
    value = customers.c.attributes[name].astext
    query = select(
        *customers.c["customer_no", "utility", "valid_from", "import_id"], value.label("value")
    ).where(
        partition.to_predicate(customers.c.customer_no),
        func.coalesce(customers.c.utility, utility) == utility,
        value.is_not(None),
    )
    return EncodedReadings(encoded_segments, fetch_encoded(connection, query))


def _match_multipliers(rows: pl.DataFrame, versions: pl.DataFrame) -> pl.Series:
    """Return, per row, the customer's multiplier on its `period_end`, else the first one."""
    is_specific = pl.col("utility").is_not_null()
    is_first = pl.col("customer_no").is_first_distinct()
    versions = (
        versions.filter(is_specific == is_specific.any().over("customer_no"))
        .sort("valid_from", "import_id")
        .select(
            "customer_no",
            period_end=pl.when(~is_first).then("valid_from").fill_null(date.min),
            customer_multiplier=pl.col("value").cast(pl.Float64, strict=False),
        )
        .sort("period_end", maintain_order=True)
    )
    reading_dates = rows.select("customer_no", "period_end").with_row_index().sort("period_end")
    matched = reading_dates.join_asof(
        versions, on="period_end", by="customer_no", check_sortedness=False
    )
    return matched.sort("index")["customer_multiplier"]
