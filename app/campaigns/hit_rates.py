"""Predicted hit rates, compared with the outcomes of inspections."""

from collections.abc import Iterator
from typing import Any

import polars as pl
from sqlalchemy import Select, Subquery, func, select

from app.campaigns.fieldwork.outcomes import select_lead_outcomes
from app.campaigns.schemas import CampaignHitRate, HitRate
from app.campaigns.tables import campaigns
from app.modeling.training.dataset import load_labelled_inspections
from app.modeling.training.holdout import score_unseen_inspections
from app.records.snapshot import CustomerSnapshot
from models.core.types import TRAINING_OUTCOMES
from models.i18n.translation import gettext
from models.metrics.ranking import compute_wilson_interval
from models.monitoring.alerts import Alert

MAX_CAMPAIGN_COUNT = 10
MIN_INSPECTION_COUNT = 30
MAX_HOLDOUT_INSPECTIONS = 5_000
# With many inspections any difference is significant, so an alert also requires this ratio.
MAX_CALIBRATION_RATIO = 1.25


def compute_holdout_hit_rate(snapshot: CustomerSnapshot, model_id: int) -> HitRate | None:
    """Compute the hit rate of the latest inspections that the model was not trained on, if any."""
    labelled = load_labelled_inspections(snapshot, None)
    scored = score_unseen_inspections(
        snapshot, model_id, labelled, max_count=MAX_HOLDOUT_INSPECTIONS
    )
    count, hit_count, probability_sum = scored.select(
        pl.len(), pl.col("loss", "probability").sum()
    ).row(0)
    return _build_hit_rate(count, hit_count, probability_sum / count) if count else None


def compute_campaign_hit_rates(snapshot: CustomerSnapshot) -> list[CampaignHitRate]:
    """Compute the hit rates of the latest campaigns with outcomes, except unsupervised ones."""
    outcomes = select_lead_outcomes(campaigns.c.utility == snapshot.utility).subquery()
    key = outcomes.c.campaign_id
    query = _select_totals(outcomes).add_columns(key).group_by(key)
    rows = snapshot.connection.execute(query.order_by(key.desc()).limit(MAX_CAMPAIGN_COUNT))
    return [
        CampaignHitRate(**dict(_build_hit_rate(*totals)), campaign_id=campaign_id)
        for *totals, campaign_id in rows
    ]


def check_hit_rate(rate: HitRate | None, description: str) -> Iterator[Alert]:
    """Yield an alert if the prediction is far from the actual rate and outside its interval.

    `description` names the inspections in the alert's text.
    """
    if rate is None or rate.visits < MIN_INSPECTION_COUNT:
        return
    low, high = rate.interval
    is_close = (
        rate.actual / MAX_CALIBRATION_RATIO <= rate.predicted <= rate.actual * MAX_CALIBRATION_RATIO
    )
    if not is_close and not low <= rate.predicted <= high:
        yield Alert(
            code="hit_rate",
            level="warning",
            text=gettext(
                "Of {visits:,} {description}, {actual:.1%} found a loss (95% interval {low:.1%} "
                "to {high:.1%}), against {predicted:.1%} predicted.",
                visits=rate.visits,
                description=description,
                actual=rate.actual,
                low=low,
                high=high,
                predicted=rate.predicted,
            ),
            evidence=rate.model_dump(),
        )


def _build_hit_rate(inspection_count: int, hit_count: int, mean_probability: float) -> HitRate:
    return HitRate(
        visits=inspection_count,
        hits=hit_count,
        predicted=mean_probability,
        actual=hit_count / inspection_count,
        interval=compute_wilson_interval(hit_count, inspection_count),
    )


def _select_totals(outcomes: Subquery) -> Select[int, int, Any]:
    """Select the inspection count, hit count and mean probability of the labelled `outcomes`."""
    lead = outcomes.c
    return select(
        func.count(), func.count().filter(lead.outcome == "ntl"), func.avg(lead.probability)
    ).where(lead.outcome.in_(TRAINING_OUTCOMES), lead.probability.is_not(None))
