"""The route for the audit log."""

from typing import Annotated

from fastapi import Query

from app.db.pagination import Page, RowDict
from app.operations.audit import service
from app.operations.audit.schemas import AuditEntry, AuditFilter
from app.platform.auth.roles import ADMIN_ROLES
from app.web.http.dependencies import Snapshot
from app.web.http.policy import RoutePolicy
from app.web.http.routing import create_authorized_router

router = create_authorized_router("audit")


@router.get("/audit", operation_id="list_audit_entries", response_model=Page[AuditEntry])
@RoutePolicy(ADMIN_ROLES, audit="none")
def list_audit_entries(
    snapshot: Snapshot, filters: Annotated[AuditFilter, Query()]
) -> Page[RowDict]:
    """List the writes, approvals and exports of requests and commands, newest first."""
    return service.list_entries(snapshot, filters)
