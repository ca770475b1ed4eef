"""Schemas of erasures and of the erasure log."""

from datetime import date
from typing import Annotated, Literal
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

Hex256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class LogEntry(BaseModel):
    """A row of `erasures`."""

    model_config = ConfigDict(extra="forbid")

    id: UUID
    hash_key: Hex256
    id_hash: Hex256
    blocked_until: date | None


class ErasureLog(BaseModel):
    """The exported erasure log."""

    model_config = ConfigDict(extra="forbid")

    erasure_log_version: Literal[1]
    entries: list[LogEntry]


class ErasureRequest(BaseModel):
    """One customer to erase or, without `customer_no`, the log entries to replay."""

    # Not `customer_id`, which would remain in the job's stored request.
    customer_no: int | None = None
    log_entries: list[LogEntry] = []


class ErasureResult(BaseModel):
    """What an erasure removed."""

    erased: dict[str, int] = Field(description="Rows deleted or redacted, by table or column.")
    customer_count: int
