"""Loading the current premises, meters and readings of the customers of leads."""

from collections.abc import Collection, Iterable, Iterator
from datetime import date

import polars as pl
from sqlalchemy import Connection, select

from app.campaigns.fieldwork.schemas import MeterRecord, Site
from app.db.dataframes import build_in_clause, read_frame
from app.records.customers.service import match_utility
from app.records.customers.tables import customers
from app.records.derived.customer_versions import VERSIONING_COLUMNS
from app.records.readings import partitions
from app.records.readings.history import EncodedReadings, fetch_readings
from models.core.types import Utility
from models.point_in_time.customers import join_records_as_of
from models.point_in_time.periods import build_latest_periods


def load_sites(
    connection: Connection, utility: Utility, customer_nos: Collection[int]
) -> dict[int, Site]:
    """Return each customer's current site, by `customer_no`."""
    entities = _to_series(customer_nos).to_frame().with_columns(as_of=date.max)
    query = select(*customers.c[*VERSIONING_COLUMNS, *Site.model_fields]).where(
        build_in_clause(customers.c.customer_no, entities["customer_no"]), match_utility(utility)
    )
    records = join_records_as_of(entities, read_frame(connection, query))
    return {row["customer_no"]: Site.model_validate(row) for row in records.iter_rows(named=True)}


def load_meters(
    connection: Connection,
    utility: Utility,
    customer_nos: Collection[int],
    last_day: date = date.max,
) -> dict[int, list[MeterRecord]]:
    """Return the meters and registers of the newest readings up to `last_day`, by `customer_no`."""
    meters: dict[int, list[MeterRecord]] = {customer_no: [] for customer_no in customer_nos}
    is_newest = pl.col("period_end") == pl.col("period_end").max().over("customer_no")
    for encoded in iter_encoded_readings(connection, utility, customer_nos):
        history = encoded.decode_history()
        rows = history.readings
        if "meter_id" in rows.columns:
            rows = rows.with_columns(history.get_meter_ids())
        rows = rows[build_latest_periods(history).row].filter(pl.col("period_end") <= last_day)
        for row in rows.filter(is_newest).iter_rows(named=True):
            meters[row["customer_no"]].append(MeterRecord.model_validate(row))
    return meters


def join_meter_ids(meters: Iterable[MeterRecord]) -> str | None:
    """Return the distinct ids of `meters`, separated by commas, or None if they have none."""
    return ", ".join(sorted({meter.meter_id for meter in meters if meter.meter_id})) or None


def iter_encoded_readings(
    connection: Connection, utility: Utility, customer_nos: Collection[int]
) -> Iterator[EncodedReadings]:
    """Yield the readings of `customer_nos`, one partition at a time."""
    for partition in partitions.iter_partitions(connection, _to_series(customer_nos)):
        yield fetch_readings(connection, partition, utility)


def _to_series(customer_nos: Collection[int]) -> pl.Series:
    return pl.Series("customer_no", list(customer_nos), pl.Int32)
