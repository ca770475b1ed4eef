"""The derived copy of the inspections' columns that features read."""

from functools import partial

import polars as pl
from sqlalchemy import exists, select

from app.core.frames import keep_columns
from app.records.common.customer_keys import get_max_customer_no
from app.records.derived.partition_rows import fetch_partition_rows
from app.records.derived.store import DerivedTable, Encoded
from app.records.inspections.tables import IS_NOT_PRESUMED, inspections
from app.records.partition_query import PartitionQuery
from app.records.readings.partitions import CustomerPartition
from app.records.snapshot import CustomerSnapshot
from models.core.schemas import INSPECTION_SCHEMA

FORMAT_VERSION = 1
_COLUMNS = [*INSPECTION_SCHEMA, "took_place"]
_QUERY = PartitionQuery(
    select(*inspections.c[*INSPECTION_SCHEMA], IS_NOT_PRESUMED.label("took_place"))
)


def fetch_inspections(snapshot: CustomerSnapshot, partition: CustomerPartition) -> Encoded:
    """Fetch `INSPECTION_SCHEMA`, and `took_place`, which is false for a presumed outcome."""
    fetch_source = partial(_QUERY.fetch, snapshot.connection)
    return fetch_partition_rows(partial(_build_table, snapshot), partition, _COLUMNS, fetch_source)


def drop_presumed(rows: pl.DataFrame) -> pl.DataFrame:
    """Return `INSPECTION_SCHEMA` of the decoded `rows` of `fetch_inspections` that took place."""
    if not rows["took_place"].all():
        rows = rows.filter("took_place")
    return keep_columns(rows, INSPECTION_SCHEMA)


def refresh_inspections(snapshot: CustomerSnapshot, min_changed_count: int = 0) -> None:
    """Build the missing and outdated segments, if they have `min_changed_count` such customers."""
    connection = snapshot.connection
    if not connection.scalar(select(exists().select_from(inspections))):
        return
    table = _build_table(snapshot)
    if min_changed_count:
        state = table.fetch_state(0, get_max_customer_no(connection))
        if len(state.changed_nos) < min_changed_count:
            return
    table.refresh()


def _build_table(snapshot: CustomerSnapshot) -> DerivedTable:
    return DerivedTable(
        snapshot,
        "inspections",
        f"{FORMAT_VERSION} {_COLUMNS}",
        ["inspections"],
        partial(_QUERY.fetch, snapshot.connection),
    )
