"""Fitting a model's recalibration on the outcomes of recent leads."""

from datetime import date, timedelta

import polars as pl
from sqlalchemy import Connection, func, select

from app.campaigns.fieldwork.outcomes import select_lead_outcomes
from app.campaigns.tables import campaigns, leads
from app.db.database import Database
from app.db.dataframes import read_frame
from app.modeling.training.recalibrations import get_recalibration, set_recalibration
from app.modeling.training.registry import get_active_model_id
from app.records.default_as_of import get_default_as_of
from app.records.snapshot import CustomerSnapshot
from models.core.types import TRAINING_OUTCOMES, Utility
from models.ensemble.recalibration import ProbabilityCorrection, Recalibration, fit_recalibration

# The leads of campaigns whose `as_of` is older than this do not describe today's customers.
MAX_CAMPAIGN_AGE = timedelta(366)
_SHIFT_NAMES = ("low_shift", "high_shift")


def refresh_recalibration(database: Database, utility: Utility, model_id: int | None) -> None:
    """Refit and commit the recalibration of `model_id`, or of the active model if that is None."""
    with database.snapshot() as connection:
        if not (model_id := model_id or get_active_model_id(connection, utility)):
            return
        stored = get_recalibration(connection, utility, model_id)
        fitted = _fit_on_leads(CustomerSnapshot(database, connection, utility), model_id)
    if fitted != stored:
        with database.transaction() as connection:
            set_recalibration(connection, utility, model_id, fitted)


def _fit_on_leads(snapshot: CustomerSnapshot, model_id: int) -> Recalibration | None:
    connection = snapshot.connection
    random_leads = select(leads.c.rank).filter_by(utility=snapshot.utility, source="random")
    if not connection.scalar(select(random_leads.exists())):
        return None
    since = get_default_as_of(snapshot) - MAX_CAMPAIGN_AGE
    outcomes = _load_outcomes(connection, snapshot.utility, since)
    return fit_recalibration(outcomes.with_columns(is_other_model=pl.col("model_id") != model_id))


def _load_outcomes(connection: Connection, utility: Utility, since: date) -> pl.DataFrame:
    """Return the input of `fit_recalibration`, with `model_id` instead of `is_other_model`."""
    is_recent = (campaigns.c.utility == utility) & (campaigns.c.as_of >= since)
    # A second message is direct evidence, which raised the lead's probability above the model's.
    message_count = select(func.count()).select_from(func.json_object_keys(leads.c.why_messages))
    lead = (
        select_lead_outcomes(
            is_recent
            & leads.c.source.in_(["random", "model"])
            & leads.c.probability.is_not(None)
            & (message_count.correlate(leads).scalar_subquery() <= 1)
        )
        .subquery()
        .c
    )
    applied = campaigns.c.forecast["recalibration"]
    query = (
        select(
            lead.probability,
            campaigns.c.model_id,
            (lead.outcome == "ntl").label("loss"),
            (lead.source == "random").label("is_random"),
            *(applied[name].as_float().label(name) for name in _SHIFT_NAMES),
        )
        .where(lead.campaign_id == campaigns.c.id, lead.outcome.in_(TRAINING_OUTCOMES))
        .order_by(lead.inspected_on.desc(), lead.visit_id)
    )
    rows = read_frame(connection, query).with_row_index()
    groups = []
    for shifts, group in rows.group_by(_SHIFT_NAMES):
        correction = ProbabilityCorrection(*(shift or 0 for shift in shifts))
        groups.append(
            group.with_columns(probability=correction.revert(group["probability"].to_numpy()))
        )
    return pl.concat([rows.clear(), *groups]).sort("index")
