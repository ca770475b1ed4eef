"""Updating a stored default run by rescoring only the customers that changed."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta

import polars as pl
from sqlalchemy import Connection, select

from app.db.dataframes import build_array_parameter
from app.modeling.features.attributes import load_customer_attributes
from app.modeling.features.changed_customers import find_changed_customers
from app.modeling.features.population_snapshot import load_population_snapshot
from app.modeling.scoring.feature_cache import FeatureCacheBuilder
from app.modeling.scoring.runs import RunKey, StoredRun, get_run, store_cached_features, store_run
from app.modeling.scoring.scorer import Scorer
from app.modeling.scoring.tables import score_runs
from app.records.snapshot import CustomerSnapshot
from models.core.types import Progress

# An update holds every row that differs from its full run. Beyond either limit, a full run is made.
MAX_REPLACED_FRACTION = 0.5
MAX_REPLACED_COUNT = 200_000


@dataclass(frozen=True)
class RunUpdate:
    """An earlier default run, and the customers whose rows in it may be outdated."""

    previous: StoredRun
    changed_nos: pl.Series
    # Whether the earlier run is current as it is.
    is_current: bool


def compute_shared_input_digest(scorer: Scorer, progress: Progress) -> str:
    """Hash the population statistics, attribute names and recalibration, which all rows share."""
    population = load_population_snapshot(scorer.snapshot, scorer.as_of, progress)
    attributes = load_customer_attributes(scorer.snapshot.connection)
    names = [
        sorted(columns.items())
        for columns in (attributes.customer_columns, attributes.area_columns)
    ]
    inputs = f"{population.digest} {names} {scorer.correction}"
    return hashlib.sha256(inputs.encode()).hexdigest()


def plan_update(
    scorer: Scorer, connection: Connection, key: RunKey, shared_input_digest: str
) -> RunUpdate | None:
    """Return the update of the latest comparable run, or None if a full run is needed.

    `connection` is the transaction that will store the update.
    """
    snapshot = scorer.snapshot.connection
    query = select(*score_runs.c["id", "checkpoint", "standing_on"]).filter_by(
        utility=key.utility,
        as_of=key.as_of,
        model_id=key.model_id,
        shared_input_digest=shared_input_digest,
    )
    row = snapshot.execute(query.order_by(score_runs.c.id.desc()).limit(1)).first()
    if row is None or key.status_date is None:
        return None
    cutoffs = row.standing_on - timedelta(1), key.status_date - timedelta(1)
    changed_nos = find_changed_customers(snapshot, row.checkpoint, cutoffs)
    if changed_nos is None:
        return None
    previous = get_run(snapshot, row.id)
    if changed_nos.is_empty() and row.standing_on == key.status_date:
        return RunUpdate(previous, changed_nos, is_current=True)
    replaced_count = pl.concat([previous.replaced_nos, changed_nos]).n_unique()
    if replaced_count > min(MAX_REPLACED_COUNT, MAX_REPLACED_FRACTION * previous.summary.customers):
        return None
    # The lock prevents the expiry of the full run, unless that has just happened.
    base = select(score_runs.c.id).filter_by(id=previous.full_run_id)
    if connection.scalar(base.with_for_update(read=True, key_share=True)) is None:
        return None
    return RunUpdate(previous, changed_nos, is_current=False)


def store_update(
    snapshot: CustomerSnapshot,
    connection: Connection,
    key: RunKey,
    update: RunUpdate,
    partitions: Iterable[tuple[pl.DataFrame, pl.DataFrame]],
    columns: Mapping[str, str],
) -> StoredRun:
    """Store a run with the `partitions` of the changed customers, and otherwise the previous rows.

    `partitions` are results of `PartitionScorer`. `columns` are further values of `score_runs`.
    """
    previous = update.previous
    is_changed = pl.col("customer_no").is_in(update.changed_nos.implode())
    frames = [rows.remove(is_changed) for rows in previous.load_replacement_rows()]
    feature_cache = FeatureCacheBuilder()
    for rows in previous.load_replacement_features():
        feature_cache.add(rows.remove(is_changed))
    for rows, feature_rows in partitions:
        frames.append(rows)
        feature_cache.add(feature_rows)
    replaced_nos = pl.concat([previous.replaced_nos, update.changed_nos]).unique().sort()
    batches = [pl.concat(frames, how="diagonal_relaxed").sort("customer_no")] if frames else []
    scored_nos = load_scored_customers(snapshot, get_run(connection, previous.full_run_id))
    run = store_run(
        connection,
        key,
        batches,
        {
            **columns,
            "base_run_id": previous.full_run_id,
            "replaced_customer_nos": build_array_parameter(replaced_nos),
        },
        shared_row_count=len(scored_nos.filter(~scored_nos.is_in(replaced_nos.implode()))),
    )
    if frames:
        store_cached_features(run, feature_cache.build())
    return run


def load_scored_customers(
    snapshot: CustomerSnapshot, full_run: StoredRun, batches: Iterable[pl.DataFrame] | None = None
) -> pl.Series:
    """Return `customer_no` of the rows of `full_run`, from the cache if possible.

    `batches` has that column, and saves reading the run.
    """
    (rows,) = snapshot.load_aggregates(
        {"scored customers": full_run.summary.run_id},
        lambda _: [pl.concat(batches or full_run.iter_batches(["customer_no"]))],
    )
    return rows.to_series()
