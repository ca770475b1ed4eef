"""Schemas of the health report."""

from datetime import date

from pydantic import BaseModel, Field

from app.campaigns.schemas import CampaignHitRate, HitRate
from models.core.types import Utility
from models.monitoring.alerts import Alert, AlertStatus


class Drift(BaseModel):
    """Population stability indexes against the customer base when the model was trained."""

    score: float
    features: dict[str, float] = Field(description="By feature, in descending order.")


class HealthReport(BaseModel):
    """The alerts, drift and hit rates of one utility."""

    status: AlertStatus
    utility: Utility
    alerts: list[Alert] = Field(description="The most severe first.")
    as_of: date | None = None
    model_id: int | None = None
    drift: Drift | None = None
    new_visits: HitRate | None = Field(
        None, description="On the inspections that the model was not trained on."
    )
    campaigns: list[CampaignHitRate] = Field(
        [], description="The most recent campaigns that have outcomes."
    )
