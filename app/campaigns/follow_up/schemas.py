"""Request and response models of cases and their follow-up."""

from datetime import date
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field

from app.db.pagination import Page, PageRequest
from app.records.inspections.schemas import CaseStatus
from models.core.types import Utility
from models.follow_up.assessment import RecordVerdict
from models.follow_up.verdicts import ConsumptionVerdict

Verdict = Literal[ConsumptionVerdict, RecordVerdict, "reinspected", "overturned", "overbilled"]


class CaseFilter(PageRequest):
    """The query parameters of the case list."""

    utility: Utility | None = None
    customer_id: str | None = None
    campaign_id: str | None = None
    region: str | None = Field(None, description="The customer's current one, in any letter case.")
    since: date | None = Field(None, description="The first day of the inspections.")
    until: date | None = None
    case_status: CaseStatus | None = Field(None, description="`open` includes those without one.")
    verdict: Verdict | None = None
    is_lead: bool | None = None


class Window(BaseModel):
    """The consumption of some months, and that of similar customers on the same days."""

    first_month: date
    last_month: date
    read_days: int
    consumption: float
    peer_consumption: float
    level: float = Field(description="`consumption` divided by `peer_consumption`.")


class Case(BaseModel):
    """A confirmed loss, with its billing and the verdict on the consumption since its repair."""

    id: UUID = Field(description="Of the inspection.")
    inspection_id: str | None
    customer_id: str
    utility: Utility
    region: str | None
    campaign_id: str | None
    inspected_on: date
    recovered: float | None
    billed_amount: float | None
    collected_amount: float | None
    case_status: CaseStatus | None
    verdict: Verdict
    is_lead: bool = Field(description="Whether a campaign with `follow_up` considers it.")
    baseline: Window | None = Field(description="Before the repair.")
    peak: Window | None = Field(description="The highest level since, if it fell again.")
    latest: Window | None
    explanation: str


class CaseMonth(BaseModel):
    """The read days of one month. That of the inspection may have a row on each side of it."""

    month: date
    is_after_repair: bool
    read_days: int
    consumption: float
    peer_consumption: float | None
    window: Literal["baseline", "peak", "latest"] | None


class FollowUp(Case):
    """A case with the months that its verdict rests on."""

    months: list[CaseMonth]


class CaseTotals(BaseModel):
    """Totals of all pages."""

    case_count: int
    lead_count: int
    billed_amount: float
    collected_amount: float


class CasePage(Page[Case]):
    """One page of cases, the latest inspection first."""

    totals: CaseTotals
