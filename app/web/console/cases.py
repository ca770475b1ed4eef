"""The pages that list confirmed losses and show the follow-up of one."""

from typing import Annotated
from uuid import UUID

from fastapi import Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import model_validator

from app.campaigns.follow_up.schemas import CaseFilter
from app.campaigns.follow_up.service import get_follow_up, list_cases
from app.campaigns.follow_up.wording import VERDICT_NAMES
from app.campaigns.schemas import MAX_LEAD_COUNT
from app.core.errors import ConflictError
from app.web.console.rendering import (
    CONSOLE_PATH,
    CUSTOMER_DATA_POLICY,
    create_page_router,
    render_template,
    resolve_utility,
)
from app.web.http.dependencies import Db, Snapshot

router = create_page_router()
PAGE_SIZE = 50
# The filters that a campaign of the listed leads applies too.
_CAMPAIGN_FILTERS = {"utility", "region", "is_lead", "cursor", "limit"}


class CaseQuery(CaseFilter, extra="ignore"):
    """The filters of the case list, as a form sends them."""

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_fields(cls, fields: dict[str, object]) -> dict[str, object]:
        return {name: value for name, value in fields.items() if value != ""}


@router.get("/cases")
@CUSTOMER_DATA_POLICY
def render_cases_page(
    request: Request, database: Db, connection: Snapshot, query: Annotated[CaseQuery, Query()]
) -> Response:
    """Render a page of one utility's cases, the latest first."""
    utility, utilities = resolve_utility(connection, query.utility)
    query = query.model_copy(update={"utility": utility, "limit": PAGE_SIZE})
    page = list_cases(database, connection, query)
    has_other_filters = bool(query.model_dump(exclude=_CAMPAIGN_FILTERS, exclude_none=True))
    return render_template(
        request,
        "cases.html",
        query=query,
        utilities=utilities,
        page=page,
        campaign_size=0 if has_other_filters else min(page.totals.lead_count, MAX_LEAD_COUNT),
        verdict_names=VERDICT_NAMES,
    )


@router.get("/cases/{key}")
@CUSTOMER_DATA_POLICY
def render_case_page(request: Request, database: Db, connection: Snapshot, key: UUID) -> Response:
    """Render one case with its months and billing. Any other outcome redirects to its own page."""
    try:
        case = get_follow_up(database, connection, key)
    except ConflictError:
        return RedirectResponse(f"{CONSOLE_PATH}/outcomes/{key}", 303)
    return render_template(request, "case.html", case=case, verdict_names=VERDICT_NAMES)
