"""Request and response schemas of programme results."""

from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from app.records.common.columns import AsOf
from app.reporting.campaign_results.schemas import Money
from models.core.types import Utility
from models.i18n.translation import gettext

GroupField = Literal[
    "month", "region", "loss_type", "source", "inspector", "campaign", "tariff", "utility"
]
# The group of the losses that have no type. Other outcomes are in the null group.
UNKNOWN_LOSS_TYPE = "unknown"


class ProgrammeRequest(BaseModel):
    """The inspections to add up, and the field to group them by."""

    since: AsOf | None = Field(None, description="The first day of inspection.")
    until: AsOf | None = Field(None, description="The last day of inspection.")
    by: GroupField = "month"
    utility: Utility | None = Field(None, description="By default, all.")
    include_outside: bool = Field(
        False, description="Also count the inspections that belong to no campaign."
    )

    @model_validator(mode="after")
    def _validate_period(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError(gettext("the period ends before it starts"))
        return self


class ProgrammeStatistics(Money):
    """The outcomes, energy and money of a set of inspections."""

    visits: int = Field(description="All inspections, including repeats and those without access.")
    decided: int = Field(description="Those with the outcome ntl or clean, at most one per lead.")
    hits: int
    hit_rate: float | None = Field(description="`hits` over `decided`. Null by `loss_type`.")
    interval: tuple[float, float] | None = Field(description="Of `hit_rate`: Wilson's, 95%.")
    recovered: float | None = Field(description="Null if the results span several utilities.")
    unit: str | None = Field(description="Of `recovered`.")
    recovered_by_utility: dict[Utility, float] = Field(description="Each in its own unit.")
    hits_without_recovery: int = Field(description="They add nothing to `recovered`.")


class ProgrammeGroup(ProgrammeStatistics):
    """The statistics of the inspections with one value of `by`."""

    group: str | None = Field(description="Null for inspections without a value.")


class ProgrammeResults(ProgrammeRequest):
    """The results of all campaigns. The groups add up to the total."""

    total: ProgrammeStatistics
    groups: list[ProgrammeGroup]
    omitted_visits: int = Field(
        description="The inspections that belong to no campaign, unless `include_outside`."
    )
    summary: list[str]
