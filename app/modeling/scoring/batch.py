"""Batch scoring of all customers, one partition at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple, Protocol

import polars as pl
from sqlalchemy import Connection

from app.core.settings import Settings
from app.modeling.features.inputs import EncodedFeatureInputs, fetch_feature_inputs
from app.modeling.features.service import FeatureBuilder
from app.modeling.scoring.executors import map_on_executor
from app.modeling.scoring.feature_cache import FeatureCacheBuilder, select_cached_features
from app.modeling.scoring.parallel_fetch import fetch_in_parallel
from app.modeling.scoring.rankers import compute_scores, get_custom_columns
from app.modeling.scoring.run_updates import (
    compute_shared_input_digest,
    load_scored_customers,
    plan_update,
    store_update,
)
from app.modeling.scoring.runs import RunKey, StoredRun, find_run, store_cached_features, store_run
from app.modeling.scoring.scorer import Scorer
from app.records.changes.service import get_checkpoint
from app.records.common.data_version import FEATURE_INPUT_RECORDS, get_data_version
from models.core.arrays import hash_ids
from models.core.types import Progress, scale_progress
from models.ensemble.model import LossTypeEnsemble
from models.features.customer_status import compute_customer_status
from models.features.direct_evidence import EVIDENCE_SCHEMA, compute_direct_evidence
from models.i18n.translation import pgettext


class RunContext(Protocol):
    """The transaction that stores a run, and the settings. A `JobContext` has both."""

    @property
    def connection(self) -> Connection: ...
    @property
    def settings(self) -> Settings: ...


class ScoredPartition(NamedTuple):
    """The scores of one partition's customers."""

    # The columns from `compute_scores`, `compute_direct_evidence` and `compute_customer_status`,
    # with `tie` (a sort key for equal scores) and `read_by_then` (the latest reading that the score
    # used). They are stored.
    rows: pl.DataFrame
    # From `select_cached_features`.
    cached_features: pl.DataFrame


@dataclass(frozen=True)
class PartitionScorer:
    """Scores a partition from its inputs. It uses no database, so it can run on a Dask worker."""

    feature_builder: FeatureBuilder
    # None for heuristic scores.
    ensemble: LossTypeEnsemble | None
    as_of: date
    # Expressions on the features, added to the scores as columns.
    extra_columns: Sequence[pl.Expr] = ()

    def __call__(self, encoded: EncodedFeatureInputs) -> ScoredPartition:
        """Score each customer that has a record or a reading as of `as_of`."""
        inputs = self.feature_builder.decode_inputs(encoded)
        entities = encoded.ids.decode().sort("customer_no").with_columns(as_of=self.as_of)
        feature_rows = self.feature_builder.build(entities, inputs)
        cutoff = self.feature_builder.knowledge_cutoff or self.as_of
        statuses = compute_customer_status(entities.with_columns(as_of=cutoff), inputs)
        utility = self.feature_builder.population_stats.utility
        scores = compute_scores(feature_rows, self.ensemble).with_columns(
            *compute_direct_evidence(feature_rows, inputs, utility),
            *feature_rows.select(self.extra_columns),
            tie=hash_ids(entities["customer_id"]),
            read_by_then=feature_rows["last_read_on"],
        )
        has_record = feature_rows["import_id"].is_not_null()
        has_reading = feature_rows["last_read_on"].is_not_null()
        rows = scores.hstack(statuses.drop("customer_no")).filter(has_record | has_reading)
        return ScoredPartition(rows, select_cached_features(feature_rows, scores))


def get_or_create_run(context: RunContext, scorer: Scorer, progress: Progress) -> StoredRun:
    """Return the stored run of all customers if it is current, else compute and store one.

    A default run is updated where possible, by rescoring only the customers that changed.
    """
    connection = scorer.snapshot.connection
    cutoff = scorer.snapshot.get_cutoff(scorer.as_of)
    version = get_data_version(connection, *FEATURE_INPUT_RECORDS, "inspections", before=cutoff)
    # A point-in-time run has `status_date` equal to `as_of`, so that of a default run is later.
    status_date = cutoff if scorer.is_point_in_time else cutoff + timedelta(1)
    key = RunKey(scorer.snapshot.utility, scorer.as_of, scorer.model_id, status_date, version)
    score_partitions = partial(_score_partitions, scorer, progress)
    columns = {}
    if scorer.is_point_in_time:
        run = find_run(connection, key)
        # A run that an earlier version stored may lack columns.
        if run and run.has_columns(EVIDENCE_SCHEMA):
            return run.as_reused()
    else:
        digest = compute_shared_input_digest(scorer, scale_progress(progress, 0, 0.2))
        columns = {"checkpoint": get_checkpoint(connection), "shared_input_digest": digest}
        if update := plan_update(scorer, context.connection, key, digest):
            if update.is_current:
                return update.previous.as_reused()
            # On threads: connecting to a cluster would take longer than the work.
            partitions = score_partitions(update.changed_nos, dask_scheduler=None)
            return store_update(
                scorer.snapshot, context.connection, key, update, partitions, columns
            )
    feature_cache = FeatureCacheBuilder()
    scored_nos = []

    def iter_batches() -> Iterator[pl.DataFrame]:
        for partition in score_partitions(None, context.settings.dask_scheduler):
            feature_cache.add(partition.cached_features)
            scored_nos.append(partition.rows.select("customer_no"))
            yield partition.rows

    run = store_run(context.connection, key, iter_batches(), columns)
    store_cached_features(run, feature_cache.build())
    if not scorer.is_point_in_time:
        load_scored_customers(scorer.snapshot, run, scored_nos)
    return run


def _score_partitions(
    scorer: Scorer, progress: Progress, customer_nos: pl.Series | None, dask_scheduler: str | None
) -> Iterator[ScoredPartition]:
    snapshot = scorer.snapshot
    ensemble = scorer.ensemble
    feature_builder = FeatureBuilder.load(
        snapshot,
        pl.Series([scorer.as_of]),
        get_custom_columns(ensemble),
        scale_progress(progress, 0, 0.2),
    )
    score_partition = PartitionScorer(feature_builder, ensemble, scorer.as_of)
    partitions = snapshot.iter_partitions(
        customer_nos, scale_progress(progress, 0.2, 1), pgettext("job step", "Scoring")
    )
    if dask_scheduler:
        inputs = fetch_in_parallel(snapshot, fetch_feature_inputs, partitions)
    else:
        inputs = (fetch_feature_inputs(snapshot, partition) for partition in partitions)
    return map_on_executor(score_partition, inputs, dask_scheduler)
