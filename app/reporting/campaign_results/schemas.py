"""Response schemas of campaign results."""

from pydantic import BaseModel, Field

from app.campaigns.fieldwork.schemas import LeadStatus
from app.campaigns.schemas import CampaignStatus
from models.core.types import LossType, Outcome


class Money(BaseModel):
    """The money of a set of inspections. A partly paid case is both actual and modelled."""

    revenue: float | None = Field(
        description="`actual_revenue` plus `modelled_revenue`. Null without prices or payments."
    )
    cost: float | None = Field(description="The cost of the visits that have prices.")
    net_value: float | None = Field(description="Null if any visit has no prices.")
    billed_amount: float
    actual_revenue: float = Field(description="What was collected.")
    actual_cases: int = Field(description="Cases with a payment.")
    modelled_revenue: float | None = Field(
        description="What the prices and the collection rate expect beyond `actual_revenue`."
    )
    modelled_cases: int
    disputed_amount: float = Field(description="Billed and not collected. Not in `revenue`.")
    disputed_cases: int
    written_off_amount: float = Field(description="Billed and not collected. Not in `revenue`.")
    written_off_cases: int
    unvalued_cases: int = Field(description="Hits with no payment, and too little to model one.")
    unpriced_visits: int = Field(description="Inspections without prices.")


class LeadStatistics(Money):
    """Outcome statistics of a set of leads."""

    leads: int = Field(description="Excludes removed leads.")
    visits: int = Field(description="All inspections, including those without access.")
    decided: int = Field(description="Leads with the outcome ntl or clean.")
    hits: int
    hit_rate: float | None = Field(description="`hits` over `decided`.")
    interval: tuple[float, float] | None = Field(description="Of `hit_rate`: Wilson's, 95%.")
    predicted: float | None = Field(description="The mean probability of the decided leads.")
    recovered: float = Field(description="In the utility's unit, as stated on the hits.")


class GroupStatistics(LeadStatistics):
    """Outcome statistics of the leads in one group."""

    group: str | None = Field(description="Null for leads without a value.")


class LossTypeStatistics(BaseModel):
    """The hits of one loss type."""

    ntl_type: LossType | None
    hits: int
    foreseen: int = Field(description="Hits whose `likely_type` matched `ntl_type`.")
    recovered: float
    revenue: float | None
    actual_revenue: float
    modelled_revenue: float | None


class RateRatio(BaseModel):
    """The ratio of two rates, with its confidence interval."""

    ratio: float | None = Field(description="Null if the reference rate is zero.")
    interval: tuple[float, float | None] = Field(description="Koopman's, 95%. Null if unbounded.")


class Lift(RateRatio):
    """The hit rate of targeted leads relative to that of random leads."""

    targeted: LeadStatistics
    random: LeadStatistics


class GroupSelectionStatistics(GroupStatistics):
    """The selection rate and outcome statistics of one customer group."""

    customers: int
    selection_rate: float = Field(description="`leads` over `customers`.")


class SelectionBreakdown(BaseModel):
    """Selection rates by one customer attribute."""

    attribute: str
    groups: list[GroupSelectionStatistics]
    leans_on: str | None = Field(description="A group with a significantly higher selection rate.")
    text: str


class CampaignResults(LeadStatistics):
    """A campaign's outcome statistics, in total and by group."""

    campaign_id: int
    status: CampaignStatus
    unit: str
    states: dict[LeadStatus, int]
    outcomes: dict[Outcome, int]
    hits_without_recovery: int = Field(description="They add nothing to `recovered`.")
    lift: Lift | None = Field(description="Null until random and other leads are both decided.")
    by_type: list[LossTypeStatistics]
    by_region: list[GroupStatistics]
    by_inspector: list[GroupStatistics]
    by_source: list[GroupStatistics]
    by: SelectionBreakdown | None
    summary: list[str]
