"""Loading and caching of population statistics: peer tables, hit rates and balances."""

from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import partial
from itertools import batched

import polars as pl

from app.core.concurrency import run_tasks_ordered
from app.modeling.features.energy_balance import load_balances
from app.modeling.features.inputs import (
    EncodedCustomers,
)
from app.modeling.features.range_aggregates import PartialAggregate
from app.records.common.customer_keys import get_max_customer_no
from app.records.common.data_version import get_data_version
from app.records.derived.customer_versions import EncodedVersions, fetch_versions
from app.records.derived.inspections import fetch_inspections
from app.records.readings.partitions import CustomerPartition
from app.records.snapshot import CustomerSnapshot
from models.core.types import LABEL_OUTCOMES, Progress, ignore_progress, scale_progress
from models.features import peers
from models.features.neighbourhood import WINDOW_DAYS, Neighbourhoods
from models.features.pipeline import PopulationStats
from models.i18n.translation import gettext
from models.point_in_time.customers import join_records_as_of

LOCATION_COLUMNS = ("region", "district", "transformer_id", "latitude", "longitude")
# Bounds the time to recompute a peer table after a late bill to about a second.
MAX_PEER_SAMPLE_SIZE = 2**17
# The number of partitions whose peer aggregates are summed in one query.
MERGE_BATCH_SIZE = 32
# Inspections are fetched for this many customers at a time, since a result is limited to 1 GB.
CUSTOMER_BATCH_SIZE = 2**17


def load_population_stats(
    snapshot: CustomerSnapshot, as_of_dates: pl.Series, progress: Progress = ignore_progress
) -> PopulationStats:
    """Load the population statistics for entities with any of `as_of_dates`."""
    first_date, last_date = as_of_dates.sort().gather([0, -1])
    month_starts = as_of_dates.dt.month_start().unique().sort().to_list()
    return PopulationStats(
        snapshot.utility,
        _load_peer_tables(snapshot, month_starts, scale_progress(progress, 0, 0.6)),
        _load_neighbourhoods(snapshot, first_date, last_date),
        load_balances(snapshot, month_starts, scale_progress(progress, 0.6, 1)),
    )


def load_peer_aggregates(
    snapshot: CustomerSnapshot, month_starts: list[date], progress: Progress
) -> list[pl.DataFrame]:
    """Return the result of `aggregate_peers` for each month, from the cache if current."""
    versions = _get_peer_versions(snapshot, month_starts)
    months = dict(zip(versions, month_starts, strict=True))
    return snapshot.load_aggregates(
        versions,
        lambda names: _aggregate_peers(snapshot, [months[name] for name in names], progress),
    )


def _get_peer_versions(snapshot: CustomerSnapshot, month_starts: list[date]) -> dict[str, int]:
    """Return the data version of each month's aggregate, by its name in the cache."""
    return {
        f"peers {month}{snapshot.cache_suffix}": get_data_version(
            snapshot.connection, "customers", "readings", before=snapshot.get_cutoff(month)
        )
        for month in month_starts
    }


def _load_peer_tables(
    snapshot: CustomerSnapshot, month_starts: list[date], progress: Progress
) -> dict[date, peers.PeerTable]:
    def build_tables() -> dict[date, peers.PeerTable]:
        aggregates = load_peer_aggregates(snapshot, month_starts, progress)
        return dict(zip(month_starts, map(peers.PeerTable, aggregates), strict=True))

    versions = _get_peer_versions(snapshot, month_starts)
    return snapshot.database.cache.get_or_build(
        ("peers", snapshot.utility, *versions), tuple(versions.values()), build_tables
    )


def _aggregate_peers(
    snapshot: CustomerSnapshot, month_starts: list[date], progress: Progress
) -> list[pl.DataFrame]:
    def aggregate_partition(encoded: EncodedCustomers) -> list[pl.DataFrame]:
        history = encoded.readings.decode_history()
        versions = encoded.versions.decode()
        return [
            peers.aggregate_peers(history, versions, month, snapshot.knowledge_cutoff)
            for month in month_starts
        ]

    aggregate = PartialAggregate("peers", month_starts, peers.PEER_GROUP_KEYS, aggregate_partition)
    sample_nos = snapshot.sample_customers(MAX_PEER_SAMPLE_SIZE)
    results = aggregate.iter_parts(
        snapshot, sample_nos, progress, gettext("Comparing similar customers")
    )
    totals = next(results, [])
    for batch in batched(results, MERGE_BATCH_SIZE, strict=False):
        totals = list(map(peers.merge_aggregates, zip(totals, *batch, strict=True)))
    return totals


def load_located_inspections(
    snapshot: CustomerSnapshot, first_as_of: date, last_as_of: date
) -> pl.DataFrame:
    """Return the argument of `Neighbourhoods`, for entities dated in the inclusive range."""
    is_counted = (
        (pl.col("utility") == snapshot.utility)
        & pl.col("outcome").is_in(LABEL_OUTCOMES)
        & (pl.col("inspected_on") >= first_as_of - timedelta(WINDOW_DAYS))
        & (pl.col("inspected_on") < snapshot.get_cutoff(last_as_of))
    )
    max_customer_no = get_max_customer_no(snapshot.connection)

    def iter_tasks() -> Iterator[Callable[[], pl.DataFrame]]:
        for first in range(0, max_customer_no + 1, CUSTOMER_BATCH_SIZE):
            batch = CustomerPartition(first, min(first + CUSTOMER_BATCH_SIZE - 1, max_customer_no))
            rows = fetch_inspections(snapshot, batch).decode().filter(is_counted)
            entities = rows.select(
                "customer_no",
                as_of="inspected_on",
                loss=pl.col("outcome") == "ntl",
            ).with_columns(knowledge_cutoff=pl.lit(snapshot.knowledge_cutoff, pl.Date))
            inspected = CustomerPartition.from_customer_nos(entities["customer_no"])
            versions = fetch_versions(snapshot, inspected, LOCATION_COLUMNS)
            yield partial(_join_locations, entities, versions)

    return pl.concat(run_tasks_ordered(iter_tasks()))


def _load_neighbourhoods(
    snapshot: CustomerSnapshot, first_as_of: date, last_as_of: date
) -> Neighbourhoods:
    cutoff = snapshot.get_cutoff(last_as_of)
    return snapshot.database.cache.get_or_build(
        ("neighbourhoods", snapshot.utility, first_as_of, cutoff, snapshot.cache_suffix),
        get_data_version(snapshot.connection, "customers", "inspections", before=cutoff),
        lambda: Neighbourhoods(load_located_inspections(snapshot, first_as_of, last_as_of)),
    )


def _join_locations(entities: pl.DataFrame, versions: EncodedVersions) -> pl.DataFrame:
    """Return `as_of`, `loss` and the point-in-time `LOCATION_COLUMNS` of each inspection."""
    records = join_records_as_of(entities, versions.decode())
    return records.select("as_of", "loss", *LOCATION_COLUMNS)
