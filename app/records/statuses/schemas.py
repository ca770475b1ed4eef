"""Request and response models of the contract status table."""

from pydantic import BaseModel, ConfigDict, Field


class StatusClassification(BaseModel):
    """Whether a contract status counts as active."""

    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"active": False}]})

    active: bool = Field(description="Whether a customer with this status has a contract.")


class ContractStatus(BaseModel):
    """One entry of the contract status table."""

    status: str
    active: bool
