"""Request and response models of supply measurements."""

from datetime import date

from pydantic import ConfigDict, Field

from app.db.pagination import PageRequest
from app.records.common.columns import DateField, Identifier, RecordModel
from app.records.readings.schemas import MAX_ABSOLUTE_VALUE
from models.core.types import Utility


class Supply(RecordModel):
    """A reading of a transformer or a feeder. Any other field is kept, and no model uses it."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"transformer_id": "T-17", "period_end": "2025-03-31", "supplied": 18250}]
        }
    )

    transformer_id: Identifier | None = Field(None, description="It or `feeder_id` is required.")
    feeder_id: Identifier | None = Field(
        None, description="A reading that names both is the transformer's."
    )
    period_end: DateField = Field(description="The period includes this day.")
    period_start: DateField | None = None
    supplied: float = Field(
        ge=-MAX_ABSOLUTE_VALUE, le=MAX_ABSOLUTE_VALUE, description="Net of what flowed back."
    )
    utility: Utility | None = Field(None, description="Electricity by default.")
    technical_loss_share: float | None = Field(
        None, ge=0, le=1, description="By default 0.04 for a transformer and 0.06 for a feeder."
    )
    recorded_on: DateField | None = Field(
        None, description="By default `period_end`; for a correction, the day received."
    )


class SupplyFilter(PageRequest):
    """The query parameters of the supply list."""

    transformer_id: str | None = None
    feeder_id: str | None = None
    utility: Utility | None = None
    since: date | None = Field(None, description="The earliest `period_end`.")
    until: date | None = Field(None, description="The latest `period_end`.")
