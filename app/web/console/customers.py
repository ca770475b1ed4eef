"""Customer pages: search and detail."""

from contextlib import suppress
from typing import Annotated

from fastapi import Query, Request, Response

from app.campaigns.fieldwork.outcomes import list_customer_lead_states
from app.campaigns.service import get_campaign, list_leads_with_states
from app.campaigns.targeting.service import find_exemption, select_open_tips
from app.core.errors import ConflictError, NotFoundError
from app.db.pagination import RowDict
from app.modeling.scoring.schemas import ScoringOptions
from app.modeling.scoring.service import score_customer
from app.records.common.customer_keys import get_customer_no
from app.records.customers.search import search_customers
from app.records.customers.service import get_customer
from app.records.default_as_of import get_default_as_of
from app.records.inspections.photos import list_photos
from app.records.inspections.schemas import InspectionFilter
from app.records.inspections.service import list_inspections
from app.records.inspections.submissions import count_pending
from app.records.readings import partitions, segments
from app.records.snapshot import CustomerSnapshot
from app.reporting.campaign_reports.balance_chart import load_balance_charts
from app.reporting.campaign_reports.timeline import build_timeline
from app.web.console.rendering import (
    CUSTOMER_DATA_POLICY,
    REGIONAL_POLICY,
    create_page_router,
    render_template,
)
from app.web.http.dependencies import Db, Snapshot
from models.core.types import Utility

router = create_page_router()
MAX_SEARCH_RESULTS = 30
# A query parameter, because an id may contain "/" or be "..", which a path cannot carry.
CustomerId = Annotated[str, Query(alias="id")]


@router.get("/customers")
@CUSTOMER_DATA_POLICY
def render_search_page(
    request: Request, connection: Snapshot, q: Annotated[str, Query(max_length=200)] = ""
) -> Response:
    """Render the customers that match the search text `q`."""
    customers = search_customers(connection, q, MAX_SEARCH_RESULTS)
    return render_template(
        request, "customers.html", q=q, customers=customers, max_results=MAX_SEARCH_RESULTS
    )


@router.get("/customer")
@CUSTOMER_DATA_POLICY
def render_customer_page(
    request: Request, connection: Snapshot, customer_id: CustomerId, utility: Utility | None = None
) -> Response:
    """Render a customer's record, inspections, leads, open tips and do-not-visit entry."""
    customer_no = get_customer_no(connection, customer_id)
    utilities = segments.list_utilities(
        connection, partitions.CustomerPartition(customer_no, customer_no)
    )
    utility = utility or next(iter(utilities), "electricity")
    record: RowDict = {}
    with suppress(NotFoundError):
        record = get_customer(connection, customer_id, utility)
    inspections = list_inspections(connection, InspectionFilter(customer_id=customer_id)).items
    leads = []
    for state in list_customer_lead_states(connection, customer_no):
        campaign = get_campaign(connection, state.campaign_id)
        leads.append((campaign, *list_leads_with_states(connection, campaign, state.rank, 1)[0]))
    open_tips = select_open_tips().filter_by(customer_no=customer_no).order_by("id")
    return render_template(
        request,
        "customer.html",
        customer_id=customer_id,
        utility=utility,
        utilities=utilities,
        record=record,
        inspections=[
            (inspection, list_photos(connection, inspection["id"])) for inspection in inspections
        ],
        pending_count=sum(count_pending(connection, customer_id).values()),
        leads=leads,
        tips=connection.execute(open_tips).all(),
        exemption=find_exemption(connection, customer_no),
    )


@router.get("/parts/timeline")
@REGIONAL_POLICY
def render_timeline_fragment(
    request: Request, database: Db, connection: Snapshot, customer_id: CustomerId, utility: Utility
) -> Response:
    """Render the customer's consumption chart, or the reason why it is unavailable."""
    try:
        timeline = build_timeline(CustomerSnapshot(database, connection, utility), customer_id)
    except ConflictError as error:
        return render_template(request, "parts/unavailable.html", reason=str(error))
    return render_template(request, "parts/timeline.html", timeline=timeline, utility=utility)


@router.get("/parts/balance")
@REGIONAL_POLICY
def render_balance_fragment(
    request: Request, database: Db, connection: Snapshot, customer_id: CustomerId, utility: Utility
) -> Response:
    """Render the chart of an imbalance that is attributed to the customer, or else nothing."""
    snapshot = CustomerSnapshot(database, connection, utility)
    customer_no = get_customer_no(connection, customer_id)
    charts = {}
    # Without readings there is no default `as_of`, which the timeline fragment reports.
    with suppress(ConflictError):
        as_of = get_default_as_of(snapshot)
        charts = load_balance_charts(snapshot.with_all_records(), [customer_no], as_of)
    chart = charts.get(customer_no)
    return render_template(request, "parts/balance.html", chart=chart, utility=utility)


@router.get("/parts/score")
@REGIONAL_POLICY
def render_score_fragment(
    request: Request, database: Db, customer_id: CustomerId, utility: Utility
) -> Response:
    """Render the customer's score and reasons, or the reason why they are unavailable."""
    try:
        options = ScoringOptions(utility=utility)
        score = score_customer(database, request.app.state.settings, customer_id, options)
    except ConflictError as error:
        return render_template(request, "parts/unavailable.html", reason=str(error))
    has_direct_evidence = any(reason.states_direct_evidence for reason in score.reasons)
    return render_template(
        request, "parts/score.html", score=score, has_direct_evidence=has_direct_evidence
    )
