"""Request and response models of meter readings."""

from datetime import date

from pydantic import ConfigDict, Field

from app.db.pagination import PageRequest
from app.records.common.columns import DateField, Identifier, RecordModel
from models.core.types import ReadingType, Utility

MAX_ABSOLUTE_VALUE = 1e15
# Stored beside the declared columns, and never exported. `sequence` is its row number, where it
# overlaps another row of its file. The other two say how a unit conversion changed `multiplier`.
INTERNAL_COLUMNS = ("sequence", "unit_factor", "multiplier_omitted")


class Reading(RecordModel):
    """One of `consumption` and `index_end` is required. Any other field is kept as an attribute."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "customer_id": "007",
                    "period_start": "2025-03-01",
                    "period_end": "2025-03-31",
                    "consumption": 212.5,
                }
            ]
        }
    )

    customer_id: Identifier
    period_end: DateField = Field(description="The period includes this day.")
    period_start: DateField | None = None
    consumption: float | None = Field(None, ge=-MAX_ABSOLUTE_VALUE, le=MAX_ABSOLUTE_VALUE)
    utility: Utility | None = Field(
        None, description="Electricity by default, where that is not ambiguous."
    )
    meter_id: str | None = None
    register_: str | None = Field(None, alias="register", description="Registers add up.")
    index_start: float | None = Field(None, ge=-MAX_ABSOLUTE_VALUE, le=MAX_ABSOLUTE_VALUE)
    index_end: float | None = Field(None, ge=-MAX_ABSOLUTE_VALUE, le=MAX_ABSOLUTE_VALUE)
    multiplier: float | None = Field(
        None, ge=0, le=1e9, description="Of the indexes. By default the meter's last one."
    )
    estimated: bool | None = None
    recorded_on: DateField | None = Field(
        None, description="By default `period_end`; for a correction, the day received."
    )
    bill_id: Identifier | None = Field(
        None,
        description="The billing document's id. Rows with different ids are no repeats.",
    )
    reading_type: ReadingType | None = Field(
        None, description="By default `regular`, or `adjustment` for a credit on a stored bill."
    )


class ReadingFilter(PageRequest):
    """The query parameters of the reading list."""

    customer_id: str | None = None
    utility: Utility | None = None
    since: date | None = Field(None, description="The earliest `period_end`.")
    until: date | None = Field(None, description="The latest `period_end`.")
