"""The pages that list, show, record and correct inspection outcomes."""

from datetime import date
from typing import Annotated, Literal
from uuid import UUID

from fastapi import Query, Request, Response
from pydantic import BaseModel, BeforeValidator

from app.platform.auth.roles import OFFICE_ROLES
from app.records.common.customer_keys import get_customer_no
from app.records.common.customer_lookup import find_customer_nos
from app.records.customers.search import fetch_records_by_no
from app.records.inspections import attachments
from app.records.inspections.findings import list_findings
from app.records.inspections.lookup import list_history, list_records, resolve_key
from app.records.inspections.photos import list_photos
from app.records.inspections.schemas import ReviewFilter
from app.records.inspections.submissions import count_pending, find_unaccepted
from app.records.inspections.version_changes import compare_versions
from app.reporting.dossiers.service import has_dossier
from app.web.console.rendering import CUSTOMER_DATA_POLICY, create_page_router, render_template
from app.web.http.dependencies import Snapshot
from app.web.http.policy import RoutePolicy
from models.core.types import Outcome, Utility

router = create_page_router()
PAGE_SIZE = 50
# A form sends an empty string for a field that is not filled in.
_EMPTY_AS_NONE = BeforeValidator(lambda value: value or None)


class OutcomeQuery(BaseModel):
    """The filters of the outcome list."""

    review_status: Literal["accepted", "rejected"] = "accepted"
    customer_id: Annotated[str | None, _EMPTY_AS_NONE] = None
    outcome: Annotated[Outcome | None, _EMPTY_AS_NONE] = None
    since: Annotated[date | None, _EMPTY_AS_NONE] = None
    until: Annotated[date | None, _EMPTY_AS_NONE] = None
    lacks_recovery: bool = False
    cursor: str | None = None


@router.get("/outcomes")
@CUSTOMER_DATA_POLICY
def render_outcomes_page(
    request: Request, connection: Snapshot, query: Annotated[OutcomeQuery, Query()]
) -> Response:
    """Render a page of accepted or rejected outcomes, the latest first."""
    return render_template(
        request,
        "outcomes.html",
        query=query,
        page=list_records(connection, ReviewFilter(**dict(query), limit=PAGE_SIZE)),
        pending_count=sum(count_pending(connection).values()),
    )


@router.get("/outcomes/new")
@RoutePolicy(OFFICE_ROLES, audit="export", regions="scoped")
def render_new_outcome_page(
    request: Request, connection: Snapshot, customer_id: str, utility: Utility = "electricity"
) -> Response:
    """Render the form that records an outcome for a customer."""
    customer_no = get_customer_no(connection, customer_id)
    return render_template(
        request,
        "outcome_new.html",
        customer=fetch_records_by_no(connection, [customer_no])[customer_no],
        utility=utility,
        findings=list_findings(connection),
    )


@router.get("/outcomes/{key}")
@CUSTOMER_DATA_POLICY
def render_outcome_page(request: Request, connection: Snapshot, key: UUID, q: str = "") -> Response:
    """Render an outcome of any review status, even a voided one, with its photos and history.

    `q` is the search text for the customer of unknown premises.
    """
    inspection_uuid = resolve_key(connection, key).id
    versions = list_history(connection, inspection_uuid)
    outcome = versions[-1].visit
    customer_nos = list(find_customer_nos(connection, [outcome.customer_id]).values())
    same_day = ReviewFilter(
        customer_id=outcome.customer_id,
        since=outcome.inspected_on,
        until=outcome.inspected_on,
        review_status="accepted",
    )
    return render_template(
        request,
        "outcome.html",
        q=q,
        outcome=outcome.model_dump(),
        has_dossier=has_dossier(outcome.model_dump()) and not versions[-1].voided,
        is_voided=versions[-1].voided,
        submission=find_unaccepted(connection, inspection_uuid),
        customer=next(iter(fetch_records_by_no(connection, customer_nos).values()), None),
        same_day_outcomes=[
            row for row in list_records(connection, same_day).items if row["id"] != inspection_uuid
        ],
        photos=list_photos(connection, inspection_uuid, include_removed=True),
        attachments=attachments.list_attachments(connection, inspection_uuid, include_removed=True),
        max_attachment_count=attachments.MAX_ATTACHMENTS_PER_INSPECTION,
        max_attachment_mb=attachments.MAX_ATTACHMENT_MB,
        history=compare_versions(versions)[::-1],
        findings=list_findings(connection),
    )
