"""The change feed of a campaign's leads.

A lead's state is derived from its customer's inspections, tips and leads in any campaign. So the
feed has the leads of every customer with a write to one of those.
"""

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, exists, func, select, union_all

from app.campaigns.fieldwork.outcomes import get_lead_page, read_lead_states
from app.campaigns.fieldwork.schemas import LeadPageRequest, LeadState
from app.campaigns.tables import campaigns, leads
from app.db.pagination import PageRequest
from app.db.queries import fetch_required_row
from app.records.changes.feed import (
    FeedPage,
    FeedRequest,
    FeedWindow,
    create_change_cursor,
    list_with_change_cursor,
)
from app.records.changes.feed_cursors import build_invalid_cursor_error
from app.records.changes.feed_tables import feed_log
from app.records.changes.inspection_feed import match_finding_dependents
from app.records.common.tables import customer_numbers
from app.records.inspections.tables import inspections
from models.i18n.translation import gettext


class LeadFeedRequest(FeedRequest, LeadPageRequest):
    """Filters for a campaign's leads. With `limit`, `cursor` or `changed_after`, it is a page."""


class LeadTombstone(BaseModel):
    """A changed lead that does not match the filters."""

    campaign_id: int
    rank: int


def create_lead_cursor(snapshot: Connection, campaign_id: int) -> str:
    """Return the cursor for the changes to the campaign's leads that `snapshot` does not see."""
    return create_change_cursor(snapshot, _match_lead_customers(campaign_id))


def list_lead_feed(
    snapshot: Connection, campaign_id: int, request: LeadFeedRequest
) -> FeedPage[LeadState, LeadTombstone]:
    """Return a page of the campaign's leads by rank: with `changed_after`, the changed ones."""
    customers = _match_lead_customers(campaign_id)
    if request.changed_after is None:
        return list_with_change_cursor(
            snapshot,
            request.cursor,
            customers,
            lambda cursor: get_lead_page(
                snapshot, campaign_id, request.model_copy(update={"cursor": cursor})
            ),
        )
    fetch_required_row(
        snapshot,
        select(campaigns.c.id).filter_by(id=campaign_id),
        gettext("There is no campaign {id}.", id=campaign_id),
    )
    window = FeedWindow.open(snapshot, request.cursor or request.changed_after, customers)
    if window.cursor.end and not window.cursor.rank:
        raise build_invalid_cursor_error()
    limit = request.limit or PageRequest().limit
    is_in_campaign = leads.c.campaign_id == campaign_id
    query = select(leads.c.rank).where(
        is_in_campaign, leads.c.rank >= (window.cursor.rank or 0), _match_changed_leads(window)
    )
    # No LIMIT: Postgres would then unnest the window again for each lead.
    ranks = sorted(snapshot.scalars(query))
    changed = read_lead_states(snapshot, is_in_campaign & leads.c.rank.in_(ranks[:limit]))
    filters = request.model_dump(include={"inspector", "day"}, exclude_none=True)
    items = []
    deleted = []
    for lead in changed:
        if lead.model_dump(include=set(filters)) == filters:
            items.append(lead)
        else:
            deleted.append(LeadTombstone(campaign_id=campaign_id, rank=lead.rank))
    resume_at = {"rank": ranks[limit]} if len(ranks) > limit else {}
    return window.build_page(items, deleted, **resume_at)


def _match_lead_customers(campaign_id: int) -> ColumnElement[bool]:
    customer_nos = select(leads.c.customer_no).filter_by(campaign_id=campaign_id)
    return customer_numbers.c.customer_no.in_(customer_nos)


def _match_changed_leads(window: FeedWindow) -> ColumnElement[bool]:
    is_in_window = window.match_log_rows()
    has_changed_findings = exists().where(is_in_window, feed_log.c.kind == "findings")
    customer_nos = union_all(
        select(func.unnest(feed_log.c.customer_nos)).where(is_in_window),
        select(inspections.c.customer_no).where(
            has_changed_findings, match_finding_dependents(inspections)
        ),
    )
    return leads.c.customer_no.in_(customer_nos)
