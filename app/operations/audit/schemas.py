"""Schemas for reading the audit log."""

from datetime import datetime
from typing import Any

from pydantic import AwareDatetime, BaseModel, Field

from app.db.pagination import PageRequest


class AuditEntry(BaseModel):
    """One audited request or command."""

    id: int
    created_at: datetime
    actor: str = Field(description="The key's name, or the system user who ran a command.")
    key_id: int | None = Field(description="Null for a command.")
    request_id: str | None = Field(description="As in the server's log.")
    action: str = Field(description="A route with its method, or a command.")
    subject: dict[str, Any] = Field(description="The ids and names among its arguments.")
    result: dict[str, Any] = Field(description="The ids, role and counts in a route's response.")
    customer_ids: list[str] = Field(description="The customers in its arguments, if 100 or fewer.")


class AuditFilter(PageRequest):
    """Filters and pagination for the audit log."""

    actor: str | None = None
    action: str | None = Field(None, description="A substring of the action, such as `approve`.")
    customer_id: str | None = None
    since: AwareDatetime | None = None
