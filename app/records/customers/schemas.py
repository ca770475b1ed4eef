"""Request and response models of customers."""

from pydantic import ConfigDict, Field, JsonValue

from app.db.pagination import PageRequest
from app.records.common.columns import DateField, Identifier, RecordModel
from models.core.types import Utility

_EXAMPLE: dict[str, JsonValue] = {
    "region": "South",
    "tariff": "domestic",
    "contract_status": "active",
    "contracted_power_kw": 4.6,
    "meter_installed_on": "2011-05-17",
    "median_income": 21400,
}


class Customer(RecordModel):
    """A customer's record. Any other field is kept as an attribute."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"customer_id": "007", **_EXAMPLE}]})

    customer_id: Identifier
    utility: Utility | None = Field(
        None,
        description="Left out: the general record, or every record of a customer who has only "
        "per-utility ones.",
    )
    region: str | None = None
    district: str | None = None
    tariff: str | None = None
    contract_status: str | None = None
    contract_start: DateField | None = None
    contract_end: DateField | None = None
    contracted_power_kw: float | None = Field(None, ge=0, le=1e9)
    meter_type: str | None = None
    meter_installed_on: DateField | None = None
    transformer_id: str | None = None
    name: str | None = None
    address: str | None = None
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)
    valid_from: DateField | None = Field(
        None, description="For a change, the day received by default."
    )


class CustomerUpdate(Customer):
    """A customer's record in a PUT or PATCH request, whose path gives the `customer_id`."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    customer_id: Identifier | None = None  # type: ignore[assignment]


class CustomerFilter(PageRequest):
    """The query parameters of the customer list."""

    utility: Utility | None = None
    region: str | None = None
    district: str | None = None
    tariff: str | None = None
    contract_status: str | None = None
