"""Campaign pages: the list, the builder and a campaign's tabs."""

from collections import Counter
from datetime import date
from typing import Annotated, Any

from fastapi import Query, Request, Response
from sqlalchemy import Connection

from app.campaigns.fieldwork.workload import count_due_leads
from app.campaigns.prices.service import list_prices
from app.campaigns.schemas import MAX_LEAD_COUNT, CampaignFilter, CampaignRequest
from app.campaigns.selection import preview
from app.campaigns.selection.size import resolve_size
from app.campaigns.service import get_campaign, list_campaigns, list_leads_with_states, list_ranks
from app.core.clock import get_today
from app.core.errors import InvalidInputError
from app.modeling.training.registry import get_active_model_id
from app.platform.auth.service import list_keys
from app.records.snapshot import CustomerSnapshot
from app.reporting.campaign_reports.consumption import load_campaign_consumption
from app.reporting.campaign_results.service import get_results
from app.web.console.code_names import LEAD_SOURCE_NAMES
from app.web.console.rendering import (
    CUSTOMER_DATA_POLICY,
    REGIONAL_POLICY,
    create_page_router,
    is_key_active,
    render_template,
    resolve_utility,
)
from app.web.http.dependencies import Db, Snapshot
from models.core.types import Utility

router = create_page_router()
LEADS_PAGE_SIZE = 20


@router.get("/campaigns")
@REGIONAL_POLICY
def render_campaigns_page(
    request: Request, connection: Snapshot, cursor: str | None = None
) -> Response:
    """Render a page of campaigns."""
    page = list_campaigns(connection, CampaignFilter(limit=30, cursor=cursor))
    return render_template(request, "campaigns.html", campaigns=page)


@router.get("/campaigns/new")
@REGIONAL_POLICY
def render_builder_page(
    request: Request, connection: Snapshot, utility: Utility | None = None
) -> Response:
    """Render the form that creates a campaign."""
    utility, utilities = resolve_utility(connection, utility)
    return render_template(
        request,
        "campaign_new.html",
        utility=utility,
        utilities=utilities,
        model_id=get_active_model_id(connection, utility),
        prices=list_prices(connection).get(utility),
    )


@router.get("/parts/filters")
@REGIONAL_POLICY
def render_filters_fragment(
    request: Request, database: Db, connection: Snapshot, utility: Utility
) -> Response:
    """Render the builder's categorical filters, with the values in the latest scores."""
    scores = preview.find_latest_scores(CustomerSnapshot(database, connection, utility))
    filter_values = (
        preview.list_filter_values(scores) if scores else dict.fromkeys(preview.CATEGORICAL_FILTERS)
    )
    return render_template(request, "parts/filters.html", filter_values=filter_values)


@router.get("/parts/count")
@REGIONAL_POLICY
def render_count_fragment(
    request: Request, database: Db, connection: Snapshot, campaign: str
) -> Response:
    """Render the eligibility counts for `campaign`, a `CampaignRequest` in JSON."""
    campaign_request = CampaignRequest.model_validate_json(campaign)
    scores = preview.find_latest_scores(
        CustomerSnapshot(database, connection, campaign_request.utility)
    )
    size = size_error = None
    try:
        size = resolve_size(campaign_request, list_prices(connection).get(campaign_request.utility))
    except InvalidInputError as error:
        size_error = str(error)
    return render_template(
        request,
        "parts/count.html",
        size=size,
        size_error=size_error,
        excluded_quota_regions=_list_excluded_quota_regions(campaign_request),
        campaign_request=campaign_request,
        scores=scores,
        counts=scores and preview.count_eligible(scores, campaign_request),
    )


@router.get("/campaigns/{campaign_id}")
@CUSTOMER_DATA_POLICY
def render_leads_page(
    request: Request,
    connection: Snapshot,
    campaign_id: int,
    first: Annotated[int, Query(ge=1, le=MAX_LEAD_COUNT)] = 1,
) -> Response:
    """Render a page of the campaign's leads, starting at rank `first`."""
    header_context = _load_header_context(connection, campaign_id)
    campaign = header_context["campaign"]
    leads = list_leads_with_states(connection, campaign, first, LEADS_PAGE_SIZE)
    previous_ranks = list_ranks(
        connection, campaign_id, first - 1, LEADS_PAGE_SIZE, descending=True
    )
    customer_nos = [state.customer_no for _, state in leads]
    months, consumption = load_campaign_consumption(connection, campaign, customer_nos)
    return render_template(
        request,
        "campaign_leads.html",
        **header_context,
        leads=leads,
        months=months,
        consumption=consumption,
        previous_rank=min(previous_ranks, default=None),
        next_rank=min(
            list_ranks(connection, campaign_id, first, LEADS_PAGE_SIZE + 1)[LEADS_PAGE_SIZE:],
            default=None,
        ),
    )


@router.get("/campaigns/{campaign_id}/map")
@REGIONAL_POLICY
def render_map_page(request: Request, connection: Snapshot, campaign_id: int) -> Response:
    """Render the campaign's map tab."""
    return _render_tab(request, connection, campaign_id, "map", settings=request.app.state.settings)


@router.get("/campaigns/{campaign_id}/inspectors")
@REGIONAL_POLICY
def render_inspectors_page(request: Request, connection: Snapshot, campaign_id: int) -> Response:
    """Render the tab with work orders by inspector and day, and the form that moves leads."""
    due_counts = count_due_leads(connection, campaign_id)
    return _render_tab(
        request,
        connection,
        campaign_id,
        "inspectors",
        due_counts=due_counts,
        total_counts=sum(due_counts.values(), Counter[date | None]()),
        inspector_totals={
            name: counts.total() for name, counts in count_due_leads(connection).items() if name
        },
    )


@router.get("/campaigns/{campaign_id}/forecast")
@REGIONAL_POLICY
def render_forecast_page(request: Request, connection: Snapshot, campaign_id: int) -> Response:
    """Render the campaign's forecast tab."""
    return _render_tab(request, connection, campaign_id, "forecast")


@router.get("/campaigns/{campaign_id}/results")
@REGIONAL_POLICY
def render_results_page(request: Request, connection: Snapshot, campaign_id: int) -> Response:
    """Render the campaign's results tab, which polls the results fragment."""
    return _render_tab(request, connection, campaign_id, "results")


@router.get("/parts/results/{campaign_id}")
@REGIONAL_POLICY
def render_results_fragment(
    request: Request, database: Db, connection: Snapshot, campaign_id: int
) -> Response:
    """Render the campaign's results."""
    results = get_results(database, connection, campaign_id)
    return render_template(
        request,
        "parts/results.html",
        results=results,
        source_names=LEAD_SOURCE_NAMES,
    )


def _list_excluded_quota_regions(request: CampaignRequest) -> list[str]:
    """Return the regions whose quota the request's filter on `region` leaves unfilled."""
    chosen_regions = {region.strip().lower() for region in request.region}
    return [
        region.title()
        for region, quota in request.quotas.items()
        if quota and chosen_regions and region not in chosen_regions
    ]


def _render_tab(
    request: Request, connection: Connection, campaign_id: int, tab: str, **context: Any
) -> Response:
    header_context = _load_header_context(connection, campaign_id)
    return render_template(request, f"campaign_{tab}.html", **header_context, **context)


def _load_header_context(connection: Connection, campaign_id: int) -> dict[str, Any]:
    """Return the template variables of `campaign.html`, which every tab extends."""
    active_keys = (
        key for key in list_keys(connection) if key.role == "inspector" and is_key_active(key)
    )
    return {
        "campaign": get_campaign(connection, campaign_id),
        "today": get_today(),
        "inspectors": sorted({key.name for key in active_keys}),
    }
