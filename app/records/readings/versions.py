"""Fetching stored readings as frames of `STORED_READING_SCHEMA`."""

from datetime import date

import polars as pl
from sqlalchemy import Connection

from app.records.derived.packed_readings import fetch_rows
from app.records.readings import segments
from app.records.readings.history import fetch_readings
from app.records.readings.partitions import CustomerPartition
from models.core.schemas import READING_SCHEMA
from models.core.types import Utility

# One version of a reading. A frame may also have `attribute.NAME` and other `INTERNAL_COLUMNS`.
STORED_READING_SCHEMA = pl.Schema(
    {**READING_SCHEMA, "utility": pl.String(), "sequence": pl.Int64()}
)
# A segment holds the whole history of its range, however few of the readings are needed.
MAX_FETCHED_RANGE_COUNT = 64
# Up to this many customers are read from packed records, whose whole history is decoded.
MAX_UNPACKED_CUSTOMER_COUNT = 512
_NO_READINGS = pl.DataFrame(schema=STORED_READING_SCHEMA)


def fetch_versions_since(
    connection: Connection,
    partition: CustomerPartition,
    utility: Utility,
    first_day: date = date.min,
) -> pl.DataFrame:
    """Fetch every version of the readings of `partition` that end on or after `first_day`."""
    frames = [
        rows
        for part in partition.split(MAX_FETCHED_RANGE_COUNT)
        if (rows := _fetch_part(connection, part, utility, first_day)) is not None
    ]
    if not frames:
        return _NO_READINGS
    return _add_missing_columns(pl.concat(frames, how="diagonal"), utility)


def fetch_current_rows(
    connection: Connection, partition: CustomerPartition, utility: Utility
) -> pl.DataFrame:
    """Fetch the versions in force, and derive their null `consumption` from meter indexes."""
    # Imported lazily: they load numba, which most imports of readings do not need.
    from models.point_in_time.periods import build_latest_periods
    from models.point_in_time.reading_history import ReadingHistory

    readings = fetch_readings(connection, partition, utility)
    versions = _add_missing_columns(readings.decode(), utility)
    history = ReadingHistory(versions)
    periods = build_latest_periods(history)
    consumption = history.rows.consumption.copy()
    consumption[periods.row] = periods.row_energy
    versions = versions.with_columns(consumption=pl.Series(consumption).fill_nan(None))
    return versions[history.select_current()]


def _fetch_part(
    connection: Connection, part: CustomerPartition, utility: Utility, first_day: date
) -> pl.DataFrame | None:
    """Fetch the stored rows that end on or after `first_day`, or None if no segment has any."""
    if part.customer_nos is None or len(part.customer_nos) > MAX_UNPACKED_CUSTOMER_COUNT:
        encoded = segments.fetch_segments(connection, part, utility, first_day)
        return encoded.decode(first_day=first_day) if encoded.contents else None
    records = fetch_rows(connection, part, utility, first_day)
    return records.decode().filter(pl.col("period_end") >= first_day) if records.parts else None


def _add_missing_columns(stored: pl.DataFrame, utility: Utility) -> pl.DataFrame:
    rows = pl.concat([_NO_READINGS, stored], how="diagonal")
    return rows.with_columns(utility=pl.lit(utility))
