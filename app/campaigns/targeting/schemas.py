"""Schemas of tips and of do-not-visit entries."""

from pydantic import BaseModel, ConfigDict, Field

from app.core.clock import get_today
from app.records.common.columns import DateField, Identifier
from models.core.types import Utility


class Tip(BaseModel):
    """A report that a customer should be inspected."""

    model_config = ConfigDict(
        extra="forbid",
        coerce_numbers_to_str=True,
        json_schema_extra={"examples": [{"customer_id": "007", "note": "The reader saw a cable"}]},
    )

    customer_id: Identifier
    utility: Utility = "electricity"
    note: str = Field(min_length=1, max_length=1000)
    received_on: DateField = Field(default_factory=get_today)


class OpenTip(Tip):
    """A stored tip that no inspection has followed up yet."""

    model_config = ConfigDict(extra="ignore")

    id: int


class Exemption(BaseModel):
    """An entry of the do-not-visit list."""

    model_config = ConfigDict(
        coerce_numbers_to_str=True,
        json_schema_extra={"examples": [{"customer_id": "007", "reason": "In a legal dispute"}]},
    )

    customer_id: Identifier
    reason: str = Field(min_length=1, max_length=1000)
    until: DateField | None = Field(None, description="The last day. By default indefinite.")
