"""Loading the records of cases, and caching their verdicts."""

from collections.abc import Iterator
from functools import partial

import polars as pl
from sqlalchemy import select

from app.core.clock import get_today
from app.db.dataframes import read_frame
from app.modeling.features.inputs import EncodedFeatureInputs, fetch_feature_inputs, filter_entities
from app.modeling.features.population_stats import load_peer_aggregates
from app.records.common.data_version import get_data_version
from app.records.inspections.tables import IS_NOT_PRESUMED, inspections
from app.records.snapshot import CustomerSnapshot
from models.core.arrays import hash_ids
from models.core.types import ignore_progress
from models.follow_up.assessment import SUMMARY_SCHEMA, Assessment, assess_cases
from models.follow_up.series import PeerLevels

# Increment it when a verdict's rule or `SUMMARY_SCHEMA` changes.
FORMAT_VERSION = 1
CASE_KEY = ["customer_no", "inspected_on"]
# Newer cases are assessed by each request, until this many of them invalidate the cache.
MAX_UNCACHED_CASE_COUNT = 200


def load_summaries(snapshot: CustomerSnapshot, cases: pl.DataFrame) -> pl.DataFrame:
    """Return a row of `SUMMARY_SCHEMA` for each distinct `CASE_KEY` of `cases`."""
    keys = cases.select(CASE_KEY).unique()
    with snapshot.suspend_scope() as unscoped:
        query = select(*inspections.c[*CASE_KEY]).filter_by(outcome="ntl", utility=snapshot.utility)
        all_keys = read_frame(unscoped.connection, query.where(IS_NOT_PRESUMED)).unique()
        (cached,) = unscoped.load_aggregates(
            {"follow-up": _compute_cache_version(unscoped, all_keys.height)},
            lambda _: [_summarize_cases(unscoped, all_keys)],
        )
        uncached = _summarize_cases(unscoped, keys.join(cached, CASE_KEY, "anti"))
    return pl.concat([cached.join(keys, CASE_KEY, "semi"), uncached])


def iter_assessments(snapshot: CustomerSnapshot, cases: pl.DataFrame) -> Iterator[Assessment]:
    """Assess `cases` (`CASE_KEY`), one partition at a time, on an unscoped `snapshot`."""
    if cases.is_empty():
        return
    first_day, last_day = cases["inspected_on"].sort().gather([0, -1])
    peer_levels = PeerLevels(
        first_day, get_today(), partial(load_peer_aggregates, snapshot, progress=ignore_progress)
    )
    cutoff = snapshot.get_cutoff(last_day)

    def assess_partition(inputs: EncodedFeatureInputs) -> Assessment:
        partition_cases = filter_entities(cases, inputs.partition).sort(CASE_KEY)
        return assess_cases(partition_cases, inputs.decode(), peer_levels, snapshot.utility, cutoff)

    fetch = partial(fetch_feature_inputs, snapshot)
    yield from snapshot.map_partitions(fetch, assess_partition, cases["customer_no"])


def _summarize_cases(snapshot: CustomerSnapshot, cases: pl.DataFrame) -> pl.DataFrame:
    summaries = (assessment.summary for assessment in iter_assessments(snapshot, cases))
    return pl.concat([pl.DataFrame(schema=SUMMARY_SCHEMA), *summaries])


def _compute_cache_version(snapshot: CustomerSnapshot, case_count: int) -> int:
    """Hash what the verdicts depend on. A contract may end with a new day, and no write."""
    inputs = (
        FORMAT_VERSION,
        get_data_version(snapshot.connection, "customers", "readings", "events"),
        snapshot.inactive_status_keys,
        get_today(),
        case_count // MAX_UNCACHED_CASE_COUNT,
    )
    return int(hash_ids(pl.Series([repr(inputs)]))[0]) >> 1
