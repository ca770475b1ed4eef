"""Request and response models of areas."""

from pydantic import ConfigDict, Field

from app.db.pagination import PageRequest
from app.records.common.columns import DateField, Identifier, RecordModel


class Area(RecordModel):
    """A region, a district, or a district of a region. Its customers inherit every other field."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"region": "South", "district": "Harbour", "unemployment_rate": 0.14}]
        }
    )

    region: Identifier | None = None
    district: Identifier | None = Field(None, description="It or `region` is required.")
    valid_from: DateField | None = Field(
        None, description="For a change, the day received by default."
    )


class AreaFilter(PageRequest):
    """The query parameters of the area list."""

    region: str | None = Field(None, description="In any letter case, as is `district`.")
    district: str | None = None
