"""Request and response models of back-bills."""

from datetime import date, datetime
from typing import Self
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, model_validator

from models.back_billing.schemas import Calculation, Method
from models.core.types import Utility
from models.i18n.translation import gettext


class BackBillQuery(BaseModel):
    """The choices that the office makes for one back-bill."""

    method: Method | None = Field(None, description="By default, that of the utility's settings.")
    onset: date | None = Field(None, description="An onset that the office has evidence for.")


class AcceptanceRequest(BackBillQuery):
    """The back-bill that a person has seen, and accepts."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    checksum: str = Field(max_length=64, description="Of the back-bill that was seen.")
    onset_evidence: str | None = Field(
        None, max_length=1000, description="Required with `onset`. The customer may read it."
    )

    @model_validator(mode="after")
    def _check_evidence(self) -> Self:
        if bool(self.onset) != bool(self.onset_evidence):
            raise ValueError(gettext("give both onset and onset_evidence, or neither"))
        return self


class InspectionCalculation(Calculation):
    """A calculation, with the inspection that it is for."""

    id: UUID = Field(description="Of the inspection.")
    inspection_id: str | None
    customer_id: str
    utility: Utility
    inspected_on: date
    tariff: str | None
    unit: str
    currency: str | None
    checksum: str = Field(description="Changes with the chosen method's inputs and result.")


class BackBillAcceptance(BaseModel):
    """A person's acceptance, with the calculation as it was then."""

    accepted_by: str
    accepted_at: datetime
    onset_evidence: str | None
    calculation: InspectionCalculation


class BackBill(InspectionCalculation):
    """The calculation from today's records, and the acceptances so far."""

    recovered: float | None = Field(description="The inspection's value, from any source.")
    acceptance: BackBillAcceptance | None = Field(
        description="The acceptance in force: the last one that the inspection still agrees with."
    )
    superseded: list[BackBillAcceptance] = Field(description="The other ones, oldest first.")
