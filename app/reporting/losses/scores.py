"""One model's scores of the sample before its inspections, and of all customers now."""

from dataclasses import dataclass
from datetime import timedelta

import polars as pl
from sqlalchemy import Connection, select

from app.campaigns.schemas import DEFAULT_REST_DAYS
from app.core.settings import Settings
from app.db.dataframes import read_frame
from app.modeling.features.service import iter_entity_features
from app.modeling.scoring.batch import get_or_create_run
from app.modeling.scoring.rankers import compute_scores, get_custom_columns
from app.modeling.scoring.scorer import Scorer
from app.records.inspections.tables import IS_NOT_PRESUMED, inspections
from models.core.types import TRAINING_OUTCOMES, Progress
from models.loss_estimation.annual_rates import DATING_FEATURES
from models.loss_estimation.auxiliary import sum_cells


@dataclass(frozen=True)
class RunStorage:
    """The `RunContext` of a request or command."""

    connection: Connection
    settings: Settings


def score_sample(scorer: Scorer, sample: pl.DataFrame, progress: Progress) -> pl.DataFrame:
    """Add `probability`, `recoverable` and `DATING_FEATURES`, as of each row's `as_of`.

    A lead's stored scores may be another model's, whose scale differs from the population's.

    Args:
        sample: Has distinct `customer_no`, `customer_id` and `as_of`, and is not empty.
    """
    batches = iter_entity_features(
        scorer.snapshot.with_point_in_time(),
        sample.select("customer_no", "customer_id", "as_of"),
        get_custom_columns(scorer.ensemble),
        progress,
    )
    scores = pl.concat(
        compute_scores(feature_rows, scorer.ensemble)
        .select("customer_no", "probability", "recoverable")
        .hstack(feature_rows.select(DATING_FEATURES))
        for feature_rows in batches
    )
    return sample.join(scores, "customer_no", maintain_order="left")


def sum_population(storage: RunStorage, scorer: Scorer, progress: Progress) -> pl.DataFrame:
    """Return the cells (see `sum_cells`) of the current score run, which is stored if it is new."""
    inspection = inspections.c
    query = select(inspection.customer_no).where(
        inspection.utility == scorer.snapshot.utility,
        inspection.outcome.in_(TRAINING_OUTCOMES),
        inspection.inspected_on >= scorer.as_of - timedelta(DEFAULT_REST_DAYS),
        IS_NOT_PRESUMED,
    )
    settled_nos = read_frame(scorer.snapshot.connection, query)["customer_no"]
    is_settled = pl.col("customer_no").is_in(settled_nos.implode())
    columns = ["customer_no", "region", "tariff", "probability", "recoverable", "supplied"]
    batches = get_or_create_run(storage, scorer, progress).iter_batches(columns, ordered=False)
    return pl.concat(
        (
            sum_cells(rows.filter("supplied").with_columns(is_settled=is_settled))
            for rows in batches
        ),
        how="vertical_relaxed",
    )
