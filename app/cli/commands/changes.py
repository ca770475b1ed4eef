"""The `changes` commands."""

from typing import Annotated, Any

from typer import Option

from app.campaigns.lead_feed import LeadFeedRequest, list_lead_feed
from app.cli import options
from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.cli.formatting import format_table, join_lines
from app.records.changes.feed import FeedPage
from app.records.changes.inspection_feed import InspectionFeedRequest, list_inspection_feed

_ChangedAfter = Annotated[
    str | None,
    Option(metavar="CURSOR", help="The change_cursor of an earlier call. If omitted, list all."),
]
_DEFAULT_LIMIT = 1000


def list_inspection_changes(
    changed_after: _ChangedAfter = None,
    customer_id: str | None = None,
    campaign_id: str | None = None,
    utility: str | None = None,
    outcome: str | None = None,
    review_status: str | None = None,
    limit: int = _DEFAULT_LIMIT,
    cursor: options.Cursor = None,
) -> CommandResult:
    """List the inspections that were created, corrected or voided since an earlier call."""
    request = InspectionFeedRequest(
        changed_after=changed_after,
        customer_id=customer_id,
        campaign_id=campaign_id,
        utility=utility,
        outcome=outcome,
        review_status=review_status,
        limit=limit,
        cursor=cursor,
    )
    with open_command_database() as database, database.snapshot() as snapshot:
        page = list_inspection_feed(snapshot, request)
    columns = ["id", "inspection_id", "customer_id", "inspected_on", "outcome", "review_status"]
    return _build_result(page, changed_after, columns, ["id", "inspection_id", "cause"])


def list_lead_changes(
    campaign_id: int,
    changed_after: _ChangedAfter = None,
    inspector: str | None = None,
    day: options.OptionalDate = None,
    limit: int = _DEFAULT_LIMIT,
    cursor: options.Cursor = None,
) -> CommandResult:
    """List a campaign's leads that changed since an earlier call."""
    request = LeadFeedRequest(
        changed_after=changed_after, inspector=inspector, day=day, limit=limit, cursor=cursor
    )
    with open_command_database() as database, database.snapshot() as snapshot:
        page = list_lead_feed(snapshot, campaign_id, request)
    columns = ["rank", "customer_id", "state", "inspector", "day", "inspected_on", "outcome"]
    return _build_result(page, changed_after, columns, ["campaign_id", "rank"])


def _build_result(
    page: FeedPage[Any, Any],
    changed_after: str | None,
    item_columns: list[str],
    tombstone_columns: list[str],
) -> CommandResult:
    if not page.next_cursor:
        continuation = f"Later changes: --changed-after {page.change_cursor}"
    elif changed_after:
        continuation = f"Next page: --changed-after {page.change_cursor}"
    else:
        continuation = f"Next page: --cursor {page.next_cursor}"
    text = join_lines(
        format_table(page.items, item_columns) if page.items else None,
        f"Deleted:\n{format_table(page.deleted, tombstone_columns)}" if page.deleted else None,
        continuation,
    )
    return CommandResult(page, text)
