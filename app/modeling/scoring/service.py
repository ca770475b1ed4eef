"""The scoring job, single-customer scores, and the export of a score run."""

from collections.abc import Iterator
from datetime import date

import polars as pl
from sqlalchemy import Connection

from app.core.errors import PendingError
from app.core.settings import Settings
from app.db.database import Database
from app.db.metadata_query import fetch_metadata
from app.ingestion.customer_lists import read_customer_list
from app.ingestion.mappings.schemas import ImportOptions
from app.ingestion.parsing.source import build_source
from app.modeling.features.service import iter_entity_features
from app.modeling.oracle.service import RULE_QUERY
from app.modeling.scoring.batch import get_or_create_run
from app.modeling.scoring.rankers import SCORE_SCHEMA, compute_scores, get_custom_columns
from app.modeling.scoring.runs import RunKey, StoredRun, get_run, store_run
from app.modeling.scoring.schemas import (
    CustomerScore,
    Score,
    ScoreRun,
    ScoringEntity,
    ScoringJob,
    ScoringOptions,
)
from app.modeling.scoring.scorer import Scorer, select_public_columns
from app.modeling.training.recalibrations import RECALIBRATION_QUERY
from app.modeling.training.registry import ACTIVE_MODEL_QUERY, OutdatedModelError
from app.modeling.training.upgrade import list_retraining_notes, start_upgrade
from app.platform.jobs.context import JobContext
from app.records.common.attributes import ATTRIBUTE_TYPE_QUERY
from app.records.common.columns import get_column_specs
from app.records.common.customer_keys import (
    get_customer_no,
    resolve_customer_nos,
)
from app.records.common.customer_lookup import CUSTOMER_NO_QUERY
from app.records.common.data_version import DATA_VERSION_QUERY
from app.records.common.types import ROW
from app.records.statuses.service import INACTIVE_STATUS_QUERY
from models.i18n.terms import get_term
from models.i18n.translation import gettext

# What one customer's score reads besides its records. They are fetched ahead, in one statement.
_SCORE_METADATA_QUERIES = (
    CUSTOMER_NO_QUERY,
    ACTIVE_MODEL_QUERY,
    DATA_VERSION_QUERY,
    ATTRIBUTE_TYPE_QUERY,
    INACTIVE_STATUS_QUERY,
    RULE_QUERY,
    RECALIBRATION_QUERY,
)


def run_scoring_job(context: JobContext, request: ScoringJob) -> ScoreRun:
    """Score the customers that `request` lists, or else all, and return the stored run."""
    requested = _read_requested_customers(context, request)
    with context.database.snapshot() as connection:
        scorer = Scorer.open(context.database, connection, request)
        if requested is None:
            run = get_or_create_run(context, scorer, context.progress)
        else:
            run = _score_customer_list(context, scorer, requested)
        notes = [
            *list_retraining_notes(connection, scorer.model_id),
            *map(str, scorer.list_notes()),
        ]
        return run.summary.model_copy(update={"notes": notes, "recalibration": scorer.correction})


def score_customer(
    database: Database, settings: Settings, customer_id: str, options: ScoringOptions
) -> CustomerScore:
    """Score and explain one customer.

    Raises:
        PendingError: The active model is outdated, and its retraining is in progress.
    """
    if database.scope:
        with database.snapshot() as connection:
            get_customer_no(connection, customer_id)
    try:
        # A score depends on the statistics of all regions.
        return _explain_customer(database.unscoped, customer_id, options)
    except OutdatedModelError:
        # A viewer or a regional caller may not start a training.
        if options.model_id is not None or database.scope:
            raise
    raise PendingError(
        gettext(
            "The active {utility} model is outdated, and is being retrained. Try again.",
            utility=get_term(options.utility),
        ),
        start_upgrade(database, settings, options.utility),
    )


def export_scores(connection: Connection, run_id: int) -> Iterator[pl.DataFrame]:
    """Return a run's rows in batches, with the fields of `Score` as columns."""
    run = get_run(connection, run_id)
    batches = run.iter_batches([name for name in Score.model_fields if name in SCORE_SCHEMA])
    return (
        select_public_columns(batch, run.summary.utility, run.summary.model_id) for batch in batches
    )


def _explain_customer(
    database: Database, customer_id: str, options: ScoringOptions
) -> CustomerScore:
    with database.snapshot() as connection:
        fetch_metadata(
            connection,
            _SCORE_METADATA_QUERIES,
            customer_ids=[customer_id],
            utility=options.utility,
            records=["readings"],
            before=date.max,
        )
        customer_nos = pl.Series(
            "customer_no", [get_customer_no(connection, customer_id)], pl.Int32
        )
        customer = pl.DataFrame([customer_nos, pl.Series("customer_id", [customer_id])])
        scorer = Scorer.open(database, connection, options)
        (score,) = scorer.explain(customer)
        return CustomerScore(**dict(score), recalibration=scorer.correction)


def _read_requested_customers(context: JobContext, request: ScoringJob) -> pl.DataFrame | None:
    """Return `ROW`, `customer_id` and `as_of` from the request's file or list, if it has one."""
    from app.ingestion.readers.dispatch import open_file

    columns = get_column_specs(ScoringEntity)
    if request.file_name:
        file = context.fetch_file()
        with open_file(file, request.file_name, list(columns), ImportOptions()) as source:
            return read_customer_list(source, columns)
    if request.customers:
        source = build_source([entity.dump_non_null_fields() for entity in request.customers])
        return read_customer_list(source, columns)
    return None


def _score_customer_list(context: JobContext, scorer: Scorer, requested: pl.DataFrame) -> StoredRun:
    """Store a score per row, in the rows' order. A row with an `as_of` is scored point-in-time."""
    entities = requested.with_columns(
        resolve_customer_nos(scorer.snapshot.connection, requested["customer_id"], requested[ROW])
    )
    has_date = pl.col("as_of").is_not_null()
    groups = [
        (scorer.with_point_in_time(), entities.filter(has_date)),
        (scorer, entities.filter(~has_date).with_columns(as_of=scorer.as_of)),
    ]
    columns = get_custom_columns(scorer.ensemble)
    scores = pl.concat(
        compute_scores(feature_rows, group_scorer.ensemble).with_columns(feature_rows[ROW])
        for group_scorer, group in groups
        if group.height
        for feature_rows in iter_entity_features(
            group_scorer.snapshot, group, columns, context.progress
        )
    )
    key = RunKey(
        scorer.snapshot.utility, scorer.as_of, scorer.model_id, status_date=None, data_version=0
    )
    return store_run(context.connection, key, [scores.sort(ROW)])
