"""Export of the monthly consumption from which features are computed."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from sqlalchemy import Connection

from app.records.common.customer_keys import fetch_customer_keys_between
from app.records.readings import partitions, segments
from app.records.readings.history import fetch_readings
from models.core.arrays import to_month_numbers, to_month_start_days
from models.point_in_time.months import HISTORY_MONTHS, allocate_to_months
from models.point_in_time.periods import build_latest_periods
from models.point_in_time.reading_history import ReadingHistory

CONSUMPTION_SCHEMA = pl.Schema(
    {
        "customer_id": pl.String(),
        "utility": pl.String(),
        "month": pl.Date(),
        "consumption": pl.Float64(),
        "read_days": pl.Int32(),
    }
)
# Drops the rounding error of spreading a bill over months.
DECIMAL_PLACES = 9


def export_consumption(snapshot: Connection) -> Iterator[pl.DataFrame]:
    """Yield frames of `CONSUMPTION_SCHEMA`, with a row per month that a current reading covers."""
    yield pl.DataFrame(schema=CONSUMPTION_SCHEMA)
    for partition in partitions.iter_partitions(snapshot):
        frames = [
            months.with_columns(utility=pl.lit(utility))
            for utility in segments.list_utilities(snapshot, partition)
            for months in _compute_months(
                fetch_readings(snapshot, partition, utility).decode_history()
            )
        ]
        if frames:
            customer_keys = fetch_customer_keys_between(snapshot, partition.first, partition.last)
            rows = pl.concat(frames).join(customer_keys, "customer_no")
            yield rows.sort("customer_no", "utility", "month").select(list(CONSUMPTION_SCHEMA))


def _compute_months(history: ReadingHistory) -> Iterator[pl.DataFrame]:
    """Yield `customer_no`, `month`, `consumption` and `read_days`, `HISTORY_MONTHS` at a time."""
    periods = build_latest_periods(history)
    if not len(periods.row):
        return
    customer_nos = history.list_customers()
    first_month, last_month = to_month_numbers(np.array([periods.start.min(), periods.end.max()]))
    for batch_last_month in range(last_month, first_month - 1, -HISTORY_MONTHS):
        energy, read_days, _ = allocate_to_months(
            periods, np.full(len(customer_nos), batch_last_month)
        )
        customer_index, months_ago = np.nonzero(read_days)
        yield pl.DataFrame(
            [
                pl.Series("customer_no", customer_nos[customer_index], pl.Int32),
                pl.Series("month", to_month_start_days(batch_last_month - months_ago)).cast(
                    pl.Date
                ),
                pl.Series("consumption", energy[customer_index, months_ago]).round(DECIMAL_PLACES),
                pl.Series("read_days", read_days[customer_index, months_ago], pl.Int32),
            ]
        )
