"""Routes for inspections, their review, and the findings table."""

import logging
from collections.abc import Sequence
from typing import Annotated

from fastapi import Query, Request, Response
from sqlalchemy import Connection

from app.campaigns.fieldwork import inspection_access
from app.core.error_translation import translate_exception
from app.db.pagination import RowDict
from app.ingestion import inspection_review, inspections
from app.ingestion.schemas import PostResult
from app.platform.auth.roles import (
    ALL_ROLES,
    ANALYST_ROLES,
    OFFICE_ROLES,
    READER_ROLES,
    RECORDER_ROLES,
)
from app.platform.auth.schemas import ApiKey
from app.records.changes.feed import FeedPage
from app.records.changes.inspection_feed import (
    InspectionFeedRequest,
    InspectionTombstone,
    list_inspection_feed,
)
from app.records.inspections import findings, lookup
from app.records.inspections.schemas import (
    Acceptance,
    BulkReview,
    Finding,
    FindingType,
    Inspection,
    InspectionPatch,
    ReviewResult,
    StoredInspection,
)
from app.web.http.audited_request import AuditedRequest, record_batched_writes
from app.web.http.body_limits import MAX_LIST_BODY_BYTES
from app.web.http.dependencies import Audit, Caller, Snapshot, Transaction
from app.web.http.policy import RoutePolicy
from app.web.http.request_batching import submit_to_batch
from app.web.http.request_bodies import OneOrMany
from app.web.http.routing import create_authorized_router

logger = logging.getLogger(__name__)

router = create_authorized_router("inspections")
StoredOrCounts = StoredInspection | PostResult


@router.get(
    "/inspections",
    operation_id="list_inspections",
    response_model=FeedPage[StoredInspection, InspectionTombstone],
)
@RoutePolicy(READER_ROLES, audit="export", regions="scoped")
def list_inspections(
    snapshot: Snapshot, filters: Annotated[InspectionFeedRequest, Query()]
) -> FeedPage[RowDict, InspectionTombstone]:
    """List inspections, newest first, by default of every `review_status`.

    With `changed_after`, list those that were created, corrected or voided since an earlier call.
    """
    return list_inspection_feed(snapshot, filters)


@router.post(
    "/inspections",
    operation_id="post_inspections",
    status_code=201,
    responses={200: {"model": StoredOrCounts, "description": "It was already stored."}},
)
@RoutePolicy(RECORDER_ROLES, audit="manual", max_body_bytes=MAX_LIST_BODY_BYTES, regions="scoped")
async def post_inspections(
    request: Request, audit: Audit, visits: OneOrMany[Inspection], response: Response
) -> StoredOrCounts:
    """Store one inspection or a list. Idempotent.

    Different content under a stored key is a 409: correct it with PATCH or PUT. One inspection
    returns the stored record, and a list returns counts. An inspection of a lead is attributed to
    its campaign.

    An inspector's outcome may be stored as `pending`, for the office to review. The columns that an
    inspector cannot write are not stored: `ignored_fields` names them, or `notes` for a list.
    """
    # A batch has one connection, which applies no caller's scope.
    if isinstance(visits, Inspection) and audit.database.scope is None:
        try:
            if stored := await submit_to_batch(
                request, _post_batch, (audit, visits), max_wait_seconds=0.02
            ):
                return stored
        except Exception as error:
            # After any failure of a batch, each of its requests is retried on its own below.
            if translate_exception(error) is None:
                logger.exception("batch_crashed")
    return await audit.run_write_in_thread(
        _post_unbatched, caller=audit.key, visits=visits, response=response
    )


def _post_batch(
    connection: Connection, posts: Sequence[tuple[AuditedRequest, Inspection]]
) -> list[StoredInspection | None]:
    """Store and audit the new inspections. A None result marks one for `_post_unbatched`."""
    # One inspection that waits for another writer must not block all later batches.
    connection.exec_driver_sql("SET LOCAL lock_timeout = '1s'")
    rows = inspection_access.post_new_outcomes(
        connection, [(audit.key, inspection) for audit, inspection in posts]
    )
    results = [StoredInspection.model_validate(row) if row else None for row in rows]
    writes = [
        (audit, {"visits": inspection}, result)
        for (audit, inspection), result in zip(posts, results, strict=True)
        if result
    ]
    record_batched_writes(connection, writes)
    return results


def _post_unbatched(
    connection: Connection,
    caller: ApiKey,
    visits: Inspection | list[Inspection],
    response: Response,
) -> StoredOrCounts:
    """Store one request's body. The name `visits` is part of its stored idempotency hash."""
    result: StoredOrCounts
    if isinstance(visits, list):
        result = inspection_access.post_outcomes(connection, caller, visits)
        is_new = result.accepted + result.pending > 0
    else:
        stored, is_new = inspection_access.post_outcome(connection, caller, visits)
        result = StoredInspection.model_validate(stored)
    response.status_code = 201 if is_new else 200
    return result


@router.post(
    "/inspections/{key:path}/accept",
    operation_id="accept_inspection",
    response_model=StoredInspection,
)
@RoutePolicy(ANALYST_ROLES, audit="write", regions="scoped")
def accept_inspection(
    connection: Transaction, caller: Caller, key: str, acceptance: Acceptance | None = None
) -> RowDict:
    """Accept a pending or rejected outcome. Idempotent.

    A 409 if its customer is unknown, or a stored inspection has its key. The body resolves either.
    """
    return inspection_review.accept_outcome(
        connection, key, acceptance or Acceptance(), caller.name
    )


@router.post(
    "/inspections/{key:path}/reject",
    operation_id="reject_inspection",
    response_model=StoredInspection,
)
@RoutePolicy(ANALYST_ROLES, audit="write", regions="scoped")
def reject_inspection(connection: Transaction, caller: Caller, key: str) -> RowDict:
    """Reject a pending outcome. It and its photos stay readable. Idempotent."""
    return inspection_review.reject_outcome(connection, key, caller.name)


@router.post("/inspection-reviews", operation_id="review_inspections")
@RoutePolicy(ANALYST_ROLES, audit="write", regions="scoped")
def review_inspections(
    connection: Transaction, caller: Caller, request: BulkReview
) -> ReviewResult:
    """Accept or reject several outcomes: all of them, or none."""
    review_outcomes = (
        inspection_review.accept_outcomes
        if request.decision == "accept"
        else inspection_review.reject_outcomes
    )
    return review_outcomes(connection, request, caller.name)


@router.get(
    "/inspections/{key:path}", operation_id="get_inspection", response_model=StoredInspection
)
@RoutePolicy(READER_ROLES, audit="none", regions="scoped")
def get_inspection(snapshot: Snapshot, key: str) -> RowDict:
    """Return an inspection by your `inspection_id`, or by its generated `id`."""
    return lookup.get_record(snapshot, lookup.resolve_key(snapshot, key).id)


@router.put(
    "/inspections/{key:path}", operation_id="correct_inspection", response_model=StoredInspection
)
@RoutePolicy(RECORDER_ROLES, audit="write", regions="scoped")
def correct_inspection(
    connection: Transaction, caller: Caller, key: str, inspection: Inspection
) -> RowDict:
    """Replace every field of an inspection. The previous version stays in its history.

    `billed_amount`, `collected_amount` and `case_status` are kept unless the body has them.
    An inspector replaces only `inspected_on`, `outcome`, `ntl_type`, `finding` and `notes`.
    """
    return inspection_access.correct_outcome(connection, caller, key, inspection)


@router.patch(
    "/inspections/{key:path}", operation_id="patch_inspection", response_model=StoredInspection
)
@RoutePolicy(RECORDER_ROLES, audit="write", regions="scoped")
def patch_inspection(
    connection: Transaction, caller: Caller, key: str, patch: InspectionPatch
) -> RowDict:
    """Apply a JSON merge patch, sent as `application/merge-patch+json` or `application/json`.

    An omitted field keeps its value, and null clears it. The previous version stays in the history.
    """
    return inspection_access.correct_outcome(connection, caller, key, patch)


@router.delete(
    "/inspections/{key:path}", operation_id="void_inspection", status_code=204, response_model=None
)
@RoutePolicy(OFFICE_ROLES, audit="write", regions="scoped")
def void_inspection(connection: Transaction, caller: Caller, key: str) -> RowDict:
    """Exclude an inspection from training and results. Its history and photos stay readable."""
    inspection_uuid = lookup.resolve_key(connection, key).id
    # The response has no body. The audit log takes the ids from this value.
    return inspections.void_inspection(connection, inspection_uuid, caller.name)


@router.get("/findings", operation_id="list_findings")
@RoutePolicy(ALL_ROLES, audit="none", regions="scoped")
def list_findings(snapshot: Snapshot) -> list[Finding]:
    """List the mappings from finding codes and phrases to loss types."""
    return findings.list_findings(snapshot)


@router.put("/findings/{finding:path}", operation_id="set_finding")
@RoutePolicy(ANALYST_ROLES, audit="write")
def set_finding(connection: Transaction, finding: str, finding_type: FindingType) -> Finding:
    """Map a finding to a loss type. It applies to stored inspections from the next training on."""
    return findings.set_finding(connection, finding, finding_type.ntl_type)


@router.delete("/findings/{finding:path}", operation_id="remove_finding", status_code=204)
@RoutePolicy(ANALYST_ROLES, audit="write")
def remove_finding(connection: Transaction, finding: str) -> None:
    """Delete the mapping of a finding."""
    findings.remove_finding(connection, finding)
