"""Routes for the campaign lifecycle, lead assignment, inspection history and photos."""

from datetime import date
from typing import Annotated
from uuid import UUID

from fastapi import Query, Response, UploadFile

from app.campaigns import lifecycle
from app.campaigns.fieldwork import assignments, day_planning, inspection_access
from app.campaigns.fieldwork.outcomes import list_lead_states
from app.campaigns.fieldwork.schemas import (
    DayList,
    DayPlanRequest,
    LeadAssignment,
    LeadRemoval,
    LeadState,
    LeadTransfer,
)
from app.campaigns.fieldwork.stops import build_day_list
from app.campaigns.lead_feed import (
    LeadFeedRequest,
    LeadTombstone,
    create_lead_cursor,
    list_lead_feed,
)
from app.campaigns.schemas import Campaign
from app.core.clock import get_today
from app.platform.auth.roles import (
    ALL_ROLES,
    ANALYST_ROLES,
    OFFICE_ROLES,
    READER_ROLES,
    RECORDER_ROLES,
)
from app.records.changes.feed import FeedPage
from app.records.inspections.photos import MAX_PHOTO_BYTES, SIGNATURES
from app.records.inspections.schemas import InspectionVersion, Photo
from app.web.http.body_limits import MAX_LIST_BODY_BYTES
from app.web.http.dependencies import Caller, Snapshot, Transaction
from app.web.http.policy import RoutePolicy
from app.web.http.routing import create_authorized_router

router = create_authorized_router("field")
FORM_OVERHEAD_BYTES = 2**16


@router.post("/campaigns/{campaign_id}/approve", operation_id="approve_campaign")
@RoutePolicy(ANALYST_ROLES, audit="write", regions="scoped")
def approve_campaign(connection: Transaction, caller: Caller, campaign_id: int) -> Campaign:
    """Approve a draft campaign, and record the name of the caller's key."""
    return lifecycle.approve_campaign(connection, campaign_id, by=caller.name)


@router.post("/campaigns/{campaign_id}/remove", operation_id="remove_leads")
@RoutePolicy(OFFICE_ROLES, audit="write", max_body_bytes=MAX_LIST_BODY_BYTES, regions="scoped")
def remove_leads(
    connection: Transaction, caller: Caller, campaign_id: int, removal: LeadRemoval
) -> list[LeadState]:
    """Remove leads. Later campaigns skip them for their `rest_days`. Ranks do not change."""
    return assignments.remove_leads(connection, campaign_id, removal, removed_by=caller.name)


@router.post("/campaigns/{campaign_id}/assign", operation_id="assign_leads")
@RoutePolicy(OFFICE_ROLES, audit="write", max_body_bytes=MAX_LIST_BODY_BYTES, regions="scoped")
def assign_leads(
    connection: Transaction, campaign_id: int, assignment: LeadAssignment
) -> list[LeadState]:
    """Assign leads to inspectors, which puts an approved campaign in the field."""
    return assignments.assign_leads(connection, campaign_id, assignment)


@router.post("/leads/move", operation_id="move_leads")
@RoutePolicy(OFFICE_ROLES, audit="write", regions="scoped")
def move_leads(connection: Transaction, transfer: LeadTransfer) -> list[LeadState]:
    """Move all of one inspector's leads that need an inspection. They lose their planned days."""
    return assignments.move_leads(connection, transfer)


@router.post("/campaigns/{campaign_id}/days", operation_id="plan_days")
@RoutePolicy(OFFICE_ROLES, audit="write", regions="scoped")
def plan_days(
    connection: Transaction, campaign_id: int, request: DayPlanRequest | None = None
) -> list[LeadState]:
    """Replan every assigned lead that still needs an inspection, including revisits."""
    return day_planning.plan_days(connection, campaign_id, request or DayPlanRequest())


@router.post("/campaigns/{campaign_id}/close", operation_id="close_campaign")
@RoutePolicy(OFFICE_ROLES, audit="write", regions="scoped")
def close_campaign(connection: Transaction, caller: Caller, campaign_id: int) -> Campaign:
    """Close a campaign, and release its customers. Closing a draft discards it."""
    return lifecycle.close_campaign(connection, campaign_id, by=caller.name, must_be_open=True)


@router.get("/campaigns/{campaign_id}/leads", operation_id="list_leads")
@RoutePolicy(READER_ROLES, audit="export", regions="scoped")
def list_leads(
    snapshot: Snapshot,
    campaign_id: int,
    request: Annotated[LeadFeedRequest, Query()],
    response: Response,
) -> list[LeadState] | FeedPage[LeadState, LeadTombstone]:
    """List each lead's state and outcome, by rank: with `changed_after`, only the changed ones.

    With that, `limit` or `cursor`, the response is one page. Otherwise it is an array of all the
    leads, and the header `Change-Cursor` has the first value for `changed_after`.
    """
    if request.limit or request.cursor or request.changed_after is not None:
        return list_lead_feed(snapshot, campaign_id, request)
    response.headers["Change-Cursor"] = create_lead_cursor(snapshot, campaign_id)
    return list_lead_states(snapshot, campaign_id, request)


@router.get("/my/leads", operation_id="list_my_leads")
@RoutePolicy(["inspector"], audit="export", regions="scoped")
def list_my_leads(snapshot: Snapshot, caller: Caller, day: date | None = None) -> DayList:
    """List the caller's stops in route order, for `day` or by default for today."""
    return build_day_list(snapshot, caller.name, day or get_today())


@router.get("/inspections/{key:path}/history", operation_id="get_history")
@RoutePolicy(ALL_ROLES, audit="none", regions="scoped")
def get_history(snapshot: Snapshot, caller: Caller, key: str) -> list[InspectionVersion]:
    """List the versions of an inspection, oldest first. Inspectors can read only their own."""
    return inspection_access.list_history(snapshot, caller, key)


@router.post(
    "/inspections/{key:path}/photos",
    operation_id="add_photo",
    status_code=201,
    responses={200: {"model": Photo, "description": "It was already stored."}},
)
@RoutePolicy(
    RECORDER_ROLES,
    audit="write",
    max_body_bytes=MAX_PHOTO_BYTES + FORM_OVERHEAD_BYTES,
    regions="scoped",
)
def add_photo(
    connection: Transaction, caller: Caller, key: str, file: UploadFile, response: Response
) -> Photo:
    """Attach a JPEG, PNG or WebP photo of at most 10 MB to an inspection. Idempotent."""
    photo, is_new = inspection_access.add_photo(connection, caller, key, file.file.read())
    response.status_code = 201 if is_new else 200
    return photo


@router.get("/inspections/{key:path}/photos", operation_id="list_photos")
@RoutePolicy(ALL_ROLES, audit="none", regions="scoped")
def list_photos(
    snapshot: Snapshot, caller: Caller, key: str, include_removed: bool = False
) -> list[Photo]:
    """List the photos of an inspection."""
    return inspection_access.list_photos(snapshot, caller, key, include_removed=include_removed)


@router.delete("/photos/{photo_id}", operation_id="remove_photo", status_code=204)
@RoutePolicy(RECORDER_ROLES, audit="write", regions="scoped")
def remove_photo(connection: Transaction, caller: Caller, photo_id: UUID) -> None:
    """Remove a photo from its inspection's list. It stays readable by its id. Idempotent."""
    inspection_access.remove_photo(connection, caller, photo_id)


@router.get(
    "/photos/{photo_id}",
    operation_id="get_photo",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in SIGNATURES}}},
)
@RoutePolicy(ALL_ROLES, audit="export", regions="scoped")
def get_photo(snapshot: Snapshot, caller: Caller, photo_id: UUID) -> Response:
    """Download a photo. Inspectors can read only those of inspections that they recorded."""
    photo, content = inspection_access.get_photo(snapshot, caller, photo_id)
    headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "private, no-store"}
    return Response(content, 200, headers, photo.media_type)
