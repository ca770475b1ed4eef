"""Routes for the follow-up of confirmed losses."""

from typing import Annotated

from fastapi import Query

from app.campaigns.follow_up import service
from app.campaigns.follow_up.schemas import CaseFilter, CasePage, FollowUp
from app.platform.auth.roles import READER_ROLES
from app.records.inspections.lookup import resolve_key
from app.web.http.dependencies import Db, Snapshot
from app.web.http.policy import RoutePolicy
from app.web.http.routing import create_authorized_router

router = create_authorized_router("inspections")


@router.get("/cases", operation_id="list_cases")
@RoutePolicy(READER_ROLES, audit="export", regions="scoped")
def list_cases(
    database: Db, snapshot: Snapshot, filters: Annotated[CaseFilter, Query()]
) -> CasePage:
    """List confirmed losses with their billing, and whether consumption rose after the repair."""
    return service.list_cases(database, snapshot, filters)


@router.get("/inspections/{key:path}/follow-up", operation_id="get_follow_up")
@RoutePolicy(READER_ROLES, audit="export", regions="scoped")
def get_follow_up(database: Db, snapshot: Snapshot, key: str) -> FollowUp:
    """Return one case, with its monthly consumption and that of similar customers."""
    return service.get_follow_up(database, snapshot, resolve_key(snapshot, key).id)
