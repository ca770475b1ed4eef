"""Request and response schemas of the loss estimate."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from models.core.types import AreaLevel, Utility


class LossRequest(BaseModel):
    """The utility of a loss estimate, and its breakdown."""

    model_config = ConfigDict(extra="forbid")

    utility: Utility = "electricity"
    by: Literal["region"] | None = None


class AnnualLoss(BaseModel):
    """What a set of customers still loses in a year, and the random inspections behind that."""

    energy: float | None = Field(None, description="Null until `inspections_needed` is 0.")
    energy_interval: tuple[float, float] | None = Field(None, description="The 95% interval.")
    money: float | None = Field(
        None, description="`energy` at each tariff's price. Null without prices."
    )
    money_interval: tuple[float, float] | None = None
    customers: int | None = Field(None, description="Null if the sample is too small to score.")
    inspections: int = Field(description="Random inspections that ended in ntl, clean or vacant.")
    losses_found: int
    inspections_needed: int = Field(description="Further random inspections that it takes.")


class RegionLoss(AnnualLoss):
    """The annual loss of one region. With few `inspections`, it rests on the other regions'."""

    region: str | None


class SampleSummary(BaseModel):
    """The random leads of the last year's campaigns."""

    first_inspected_on: date | None
    last_inspected_on: date | None
    without_outcome: int = Field(description="Unvisited, without access, or inconclusive.")
    filtered: int = Field(description="Left out, since their campaign had a non-region filter.")
    without_recovered: int = Field(description="Losses whose energy is imputed.")


class BalanceTotal(BaseModel):
    """The unexplained energy of the metered areas in a year. It covers only their customers."""

    energy: float
    level: AreaLevel
    areas: int
    customers: int
    period_start: date
    period_end: date


class LossReport(BaseModel):
    """The loss estimate."""

    utility: Utility
    unit: str
    currency: str | None
    as_of: date | None = Field(description="That of the scores. Null without readings.")
    model_id: int | None = Field(description="The active model, which the estimate uses.")
    total: AnnualLoss
    regions: list[RegionLoss] | None = Field(description="With `by=region`, the largest first.")
    sample: SampleSummary
    balance: BalanceTotal | None = Field(
        description="Null without supplies, and for a caller who is limited to regions."
    )
    notes: list[str]
