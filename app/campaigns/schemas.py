"""Schemas of campaigns, leads and hit rates."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, model_validator

from app.campaigns.prices.schemas import Prices
from app.db.pagination import PageRequest
from app.modeling.features.customer_filter import CustomerFilterSpec
from app.modeling.scoring.schemas import AppliedCorrection, ExplainedScore, ScoringOptions
from models.core.types import LossType, Outcome, Utility
from models.explanations.oracle import Rule
from models.i18n.translation import gettext

MAX_LEAD_COUNT = 100_000
DEFAULT_REST_DAYS = 90

CampaignStatus = Literal["draft", "approved", "in_field", "closed"]
# The sources whose leads the records show to be losses, without a model.
EvidenceSource = Literal["unbilled", "balance"]
EVIDENCE_SOURCES: tuple[EvidenceSource, ...] = get_args(EvidenceSource)
LeadSource = Literal["model", "unsupervised", "random", "tip", "rule", "follow_up", EvidenceSource]


class ProfitPoint(BaseModel):
    """The expected totals of inspecting the `size` top-ranked customers."""

    size: int
    hits: float
    recovery: float
    net_value: float | None


class Forecast(BaseModel):
    """The expected hits, recovery and net value of a campaign's leads that are not removed."""

    hits: float
    hits_interval: tuple[float, float] = Field(
        description="The 95% interval. It includes the uncertainty of `recalibration`."
    )
    optimistic: bool = Field(
        description="True until inspections of random leads have recalibrated the probabilities."
    )
    recalibration: AppliedCorrection = None
    recovery: float
    net_value: float | None
    best_size: int | None = Field(
        description="The campaign size with the highest expected net value."
    )
    profit_curve: list[ProfitPoint] = Field(
        description="Cumulative totals by rank, extending beyond the campaign's size."
    )


def _parse_quotas(quotas: Any) -> Any:
    """Convert a list of `REGION=N` strings, as the command line passes them, to a dict."""
    if not isinstance(quotas, list):
        return quotas
    parts = (str(quota).rpartition("=") for quota in quotas)
    return {region: count for region, _, count in parts}


class CampaignRequest(CustomerFilterSpec, ScoringOptions):
    """The size, customer filters and lead sources of a new campaign."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"size": 100},
                {"size": 200, "rank_by": "value", "random_share": 0.1, "quotas": {"North": 50}},
                {"size": 200, "tariff": "domestic", "min_months_without_consumption": 6},
                {"size": 50, "has_contract": False, "min_power_kw": 15},
                {"size": 50, "where": [{"field": "meter_type", "op": "!=", "value": "smart"}]},
            ]
        }
    )

    size: int | None = Field(
        None,
        ge=1,
        le=MAX_LEAD_COUNT,
        description="The number of leads. Optional with `budget` or `quotas`.",
    )
    budget: float | None = Field(
        None, gt=0, le=1e15, description="Limits the size to `budget` / `visit_cost`."
    )
    prices: Prices | None = Field(None, description="By default the utility's stored prices.")
    quotas: Annotated[dict[str, NonNegativeInt], BeforeValidator(_parse_quotas)] = Field(
        {}, max_length=1000, description="Leads by region. Other regions fill the remaining slots."
    )
    random_share: float = Field(
        0,
        ge=0,
        le=1,
        description="The fraction of leads sampled at random from eligible customers.",
    )
    seed: int | None = Field(
        None, ge=0, lt=2**31, description="The seed of the random sample. By default a new one."
    )
    tips: bool = Field(True, description="Fill up to half of the slots with open tips.")
    unbilled: bool = Field(
        True,
        description="Select customers who consume without an active contract. With `balance`, "
        "they fill up to half of the slots.",
    )
    balance: bool = Field(
        True, description="Select customers to whom their transformer's imbalance is attributed."
    )
    follow_up: bool = Field(
        False,
        description="Select only among the confirmed losses whose consumption did not rise after "
        "the repair, or fell again.",
    )
    rules: list[Rule | str] = Field(
        [], max_length=20, description="Rules, or names of stored ones, whose customers are leads."
    )
    rule_share: float = Field(
        0.2, ge=0, le=1, description="The maximum fraction of leads that come from `rules`."
    )
    unsupervised: bool | None = Field(
        None,
        description="Rank with heuristics. The default if labels are too few to train a model.",
    )
    name: str | None = Field(None, max_length=200)
    rank_by: Literal["score", "probability", "value"] = "score"
    rest_days: int = Field(
        DEFAULT_REST_DAYS,
        ge=0,
        le=36_500,
        description="Exclude customers inspected, or removed as leads, within this many days.",
    )
    include_unread: bool = Field(
        False, description="Include customers never read, or with a contract but unread for a year."
    )
    drop_rejected: bool = Field(
        False, description="Replace customers that the oracle rejects with the next in rank."
    )
    unattended: bool = Field(
        False, description="Fail if a feed check fails, and skip without new data, like a schedule."
    )

    @model_validator(mode="after")
    def _validate_size(self) -> Self:
        self.quotas = {region.strip().lower(): count for region, count in self.quotas.items()}
        if not (self.size or self.budget or sum(self.quotas.values())):
            raise ValueError(gettext("give a size, a budget or quotas"))
        if self.follow_up and (self.random_share or self.as_of):
            raise ValueError(gettext("follow_up cannot be combined with random_share or as_of"))
        return self


class EligibilityCounts(BaseModel):
    """Numbers of customers that match the filters, by eligibility status."""

    matching: int = Field(description="Customers that meet the filters.")
    recently_inspected: int = Field(0, description="Excluded because of a recent inspection.")
    recently_removed: int = Field(0, description="Excluded because the office removed their lead.")
    in_open_campaigns: int = 0
    do_not_visit: int = 0
    unread: int = Field(0, description="Excluded because of missing readings.")
    eligible: int = 0
    rejected_by_oracle: int = Field(0, description="Skipped because of `drop_rejected`.")


class OracleAgreement(BaseModel):
    """The fractions of leads and of low scorers that pass. A useful rule separates the two."""

    leads: float | None
    low_scorers: float | None


class OracleSummary(OracleAgreement):
    """Agreement with the oracle as a whole, and with each of its rules."""

    area_only: int = Field(description="Leads that pass on their area or on poverty alone.")
    rules: dict[str, OracleAgreement]


class CampaignSummary(BaseModel):
    """A campaign as it appears in lists."""

    id: int
    name: str | None
    utility: Utility
    as_of: date
    model_id: int | None = Field(description="Null for an unsupervised campaign.")
    status: CampaignStatus
    size: int = Field(description="The number of leads that were selected, which is the last rank.")
    removed_count: int = Field(description="Those of them that have been removed since.")
    oracle_agreement: float | None = Field(description="The fraction of leads that pass a rule.")
    created_at: datetime

    @property
    def lead_count(self) -> int:
        """The number of leads that are not removed."""
        return self.size - self.removed_count


class Campaign(CampaignSummary):
    """A campaign without its leads."""

    # With the default title, a generated client would name this type `CampaignRequest` too.
    request: dict[str, Any] = Field(title="As asked")
    prices: Prices | None
    forecast: Forecast | None
    counts: EligibilityCounts | None = Field(
        description="Null, like `forecast`, if the campaign reaches beyond the caller's regions."
    )
    oracle: OracleSummary
    notes: list[str]
    approved_by: str | None
    approved_at: datetime | None
    closed_by: str | None
    closed_at: datetime | None


class CampaignResult(Campaign):
    """The result of a campaign job."""

    campaign_id: int
    data_version: int


class LastInspection(BaseModel):
    """A customer's most recent inspection before the campaign."""

    inspected_on: date
    outcome: Outcome
    ntl_type: LossType | None


class LastRemoval(BaseModel):
    """The most recent removal of a customer's lead from an earlier campaign."""

    campaign_id: int
    removed_on: date
    reason: str

    def describe(self) -> str:
        """Return the removal as a sentence."""
        return gettext(
            "Removed from campaign {campaign_id} on {removed_on:day}: {reason}", **dict(self)
        )


class Premises(BaseModel):
    """A customer's name, tariff and location when the campaign was created."""

    name: str | None = None
    address: str | None = None
    region: str | None = None
    district: str | None = None
    tariff: str | None = None
    latitude: float | None = None
    longitude: float | None = None


class Lead(ExplainedScore):
    """A customer selected for inspection, with their score and reasons."""

    rank: int
    source: LeadSource
    why: str = Field(description="Why the lead was selected.")
    net_value: float | None
    last_visit: LastInspection | None
    last_removal: LastRemoval | None = None
    customer: Premises


class UnreadCustomer(BaseModel):
    """A customer excluded because of missing readings."""

    customer_id: str
    last_read_on: date | None


class CampaignWithLeads(Campaign):
    """A campaign with its leads and its unread customers."""

    leads: list[Lead]
    unread: list[UnreadCustomer] = Field(description="The first thousand of `counts.unread`.")


class CampaignFilter(PageRequest):
    """Filters and pagination for listing campaigns."""

    utility: Utility | None = None


class HitRate(BaseModel):
    """The predicted and the actual fraction of inspections that found a loss."""

    visits: int = Field(description="Inspections with the outcome ntl or clean.")
    hits: int
    predicted: float = Field(description="The mean probability of these inspections.")
    actual: float
    interval: tuple[float, float] = Field(description="The 95% Wilson interval of `actual`.")


class CampaignHitRate(HitRate):
    """The hit rate of one campaign's leads."""

    campaign_id: int
