"""Attributing inspections to leads, and deriving each lead's state and outcome.

Both are computed by query, so posts, imports, corrections and undo maintain no derived state.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Select,
    Text,
    and_,
    case,
    func,
    or_,
    select,
    true,
    tuple_,
)
from sqlalchemy.dialects.postgresql import distinct_on

from app.campaigns.fieldwork.removals import (
    render_removal_reason,
    select_removal_candidates,
    select_superseding_inspection,
)
from app.campaigns.fieldwork.schemas import LeadFilter, LeadPageRequest, LeadState
from app.campaigns.fieldwork.tables import lead_states
from app.campaigns.tables import campaigns, leads
from app.core.clock import cast_to_local_date
from app.db.pagination import Page, PageRequest, paginate_query
from app.db.queries import fetch_required_row
from app.records.inspections.findings import resolve_loss_types
from app.records.inspections.tables import inspections
from models.core.types import LABEL_OUTCOMES
from models.i18n.translation import gettext

LEAD_TABLES = leads.join(campaigns).outerjoin(lead_states)
# The columns that `select_lead_inspections` reads from its source.
ATTRIBUTION_COLUMNS = (
    *("id", "customer_no", "utility", "campaign_id", "inspected_on", "recorded_at", "presumed"),
    *("inspector", "outcome", "ntl_type", "finding", "recovered"),
)


def select_lead_inspections(
    condition: ColumnElement[bool], source: FromClause = inspections
) -> Select[*tuple[Any, ...]]:
    """Select each row of `source` that meets `condition`, with the one lead it is attributed to.

    The columns are the lead's `campaign_id`, `rank`, `customer_id` and `inspector`, and the
    inspection's `visit_id`, `inspected_by`, `inspected_on`, `recorded_at`, `outcome`, `ntl_type`,
    `finding` and `recovered`.
    """
    inspection = source.c
    campaign = campaigns.c
    state = lead_states.c
    is_recorded_while_held = leads.c.held | (
        inspection.recorded_at <= func.coalesce(state.removed_at, campaign.closed_at)
    )
    is_recorded_late = and_(
        state.removed_at.is_(None),
        campaign.approved_at.is_not(None),
        inspection.inspected_on <= cast_to_local_date(campaign.closed_at),
    )
    is_matched_by_date = inspection.campaign_id.is_(None) & (
        is_recorded_while_held | is_recorded_late
    )
    campaign_existed = cast_to_local_date(campaign.created_at) <= inspection.inspected_on
    return (
        select(
            *leads.c["campaign_id", "rank", "customer_id"],
            state.inspector,
            inspection.id.label("visit_id"),
            inspection.inspector.label("inspected_by"),
            *inspection[
                "inspected_on", "recorded_at", "outcome", "ntl_type", "finding", "recovered"
            ],
        )
        .select_from(LEAD_TABLES)
        .join(
            source,
            (inspection.customer_no == leads.c.customer_no)
            & (inspection.utility == leads.c.utility),
        )
        .where(
            condition,
            inspection.presumed.is_not(True),
            inspection.inspected_on >= campaign.as_of,
            # An inspection recorded before the campaign was created is not attributed to it.
            inspection.recorded_at >= campaign.created_at,
            or_(inspection.campaign_id == campaign.id.cast(Text), is_matched_by_date),
        )
        .ext(distinct_on(inspection.id))
        .order_by(inspection.id, campaign_existed.desc(), campaign.id.desc())
    )


def build_deciding_order(attributed: FromClause) -> list[ColumnElement[Any]]:
    """Build the order of a lead's rows of `select_lead_inspections`, whose first decides it."""
    timestamps = attributed.c["inspected_on", "recorded_at"]
    first_label_order = (
        case((attributed.c.outcome.in_(LABEL_OUTCOMES), timestamp)).nulls_last()
        for timestamp in timestamps
    )
    day, recorded_at = timestamps
    latest_order = day.desc(), attributed.c.outcome == "no_access", recorded_at.desc()
    return [*first_label_order, *latest_order, attributed.c.visit_id]


def select_lead_outcomes(condition: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    """Select a row per lead that meets `condition`, on `campaigns`, `leads` or `lead_states`.

    The columns are the fields of `LeadState`, `utility`, `finding` and `superseded_on`. The
    outcome is that of the first inspection with `ntl` or `clean`, or else of the latest. Within a
    day, any other outcome outranks `no_access`, in whichever order they were recorded. An outcome
    with access outranks a removal, since the visit took place.
    """
    customer_nos = (
        select(leads.c.customer_no).select_from(LEAD_TABLES).where(condition).correlate(None)
    )
    attributed = select_lead_inspections(inspections.c.customer_no.in_(customer_nos)).subquery()
    lead_key = attributed.c["campaign_id", "rank"]
    deciding_inspections = (
        select(
            attributed,
            func.count().over(partition_by=lead_key).label("visits"),
            func.bool_or(attributed.c.outcome != "no_access")
            .over(partition_by=lead_key)
            .label("had_access"),
        )
        .ext(distinct_on(*lead_key))
        .order_by(*lead_key, *build_deciding_order(attributed))
        .subquery()
    )
    deciding = deciding_inspections.c
    state = lead_states.c
    is_no_access = deciding.outcome == "no_access"
    superseding = select_superseding_inspection()
    is_superseded = and_(
        superseding.c.inspected_on.is_not(None),
        deciding.had_access.is_not(True),
        state.removed_at.is_(None),
    )
    return (
        select(
            *leads.c["campaign_id", "rank", "customer_no", "customer_id", "utility"],
            *leads.c["source", "probability", "likely_type"],
            case(
                (~is_no_access, "done"),
                (state.removed_at.is_not(None) | is_superseded, "removed"),
                (campaigns.c.status == "closed", "unvisited"),
                (is_no_access, "revisit"),
                (state.day.is_not(None), "planned"),
                (state.inspector.is_not(None), "assigned"),
                else_="unassigned",
            ).label("state"),
            func.coalesce(state.inspector, case((~is_no_access, deciding.inspected_by))).label(
                "inspector"
            ),
            *(case((~is_superseded, state[name])).label(name) for name in ("day", "stop")),
            *state["removed_reason", "removed_by"],
            case((is_superseded, "inspected"), else_=state.removal_cause).label("removal_cause"),
            case((is_superseded, superseding.c.recorded_at), else_=state.removed_at).label(
                "removed_at"
            ),
            superseding.c.inspected_on.label("superseded_on"),
            func.coalesce(deciding.visits, 0).label("visits"),
            *deciding["visit_id", "inspected_on", "outcome", "ntl_type", "finding", "recovered"],
        )
        .select_from(LEAD_TABLES)
        .outerjoin(
            deciding_inspections,
            (deciding.campaign_id == leads.c.campaign_id) & (deciding.rank == leads.c.rank),
        )
        .outerjoin(superseding, true())
        .where(condition)
    )


def select_removed_leads(condition: ColumnElement[bool]) -> Select[int, int]:
    """Select `campaign_id` and `rank` of the leads that meet `condition` and are `removed`."""
    candidates = select(select_removal_candidates(condition))
    lead = select_lead_outcomes(tuple_(*leads.primary_key).in_(candidates)).subquery().c
    return select(lead.campaign_id, lead.rank).where(lead.state == "removed")


def read_lead_states(connection: Connection, condition: ColumnElement[bool]) -> list[LeadState]:
    """Return the leads that meet `condition`, by campaign and rank."""
    query = select_lead_outcomes(condition).order_by(leads.c.campaign_id, leads.c.rank)
    return _build_lead_states(connection, connection.execute(query).mappings().all())


def _build_lead_states(
    connection: Connection, mappings: Sequence[Mapping[Any, Any]]
) -> list[LeadState]:
    rows = [dict(row) for row in mappings]
    return [
        LeadState.model_validate(
            row | {"ntl_type": ntl_type, "removed_reason": render_removal_reason(row)}
        )
        for row, ntl_type in zip(rows, resolve_loss_types(connection, rows), strict=True)
    ]


def list_lead_states(
    connection: Connection, campaign_id: int, filters: LeadFilter | None = None
) -> list[LeadState]:
    """Return a campaign's leads that match `filters`, by rank."""
    query = _select_matching_leads(connection, campaign_id, filters or LeadFilter())
    rows = connection.execute(query.order_by(leads.c.rank)).mappings().all()
    return _build_lead_states(connection, rows)


def get_lead_page(
    connection: Connection, campaign_id: int, request: LeadPageRequest
) -> Page[LeadState]:
    """Return one page of the result of `list_lead_states`."""
    query = _select_matching_leads(connection, campaign_id, request)
    position = PageRequest(**request.model_dump(include={"cursor", "limit"}, exclude_none=True))
    page = paginate_query(connection, query, [leads.c.rank], position)
    return Page(items=_build_lead_states(connection, page.items), next_cursor=page.next_cursor)


def _select_matching_leads(
    connection: Connection, campaign_id: int, filters: LeadFilter
) -> Select[*tuple[Any, ...]]:
    fetch_required_row(
        connection,
        select(campaigns.c.id).filter_by(id=campaign_id),
        gettext("There is no campaign {id}.", id=campaign_id),
    )
    query = select_lead_outcomes(leads.c.campaign_id == campaign_id)
    for name, value in filters.model_dump(include={"inspector", "day"}, exclude_none=True).items():
        query = query.where(query.selected_columns[name] == value)
    return query


def list_customer_lead_states(connection: Connection, customer_no: int) -> list[LeadState]:
    """Return a customer's leads, newest campaign first."""
    return read_lead_states(connection, leads.c.customer_no == customer_no)[::-1]
