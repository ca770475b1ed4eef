"""The `cases list` and `cases show` commands."""

from typing import Annotated

from typer import Option

from app.campaigns.follow_up import service
from app.campaigns.follow_up.schemas import CaseFilter, Verdict
from app.cli import options
from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.cli.formatting import format_table, join_lines
from app.records.inspections.lookup import resolve_key
from app.records.inspections.schemas import AMOUNT_COLUMNS, CaseStatus
from models.core.types import Utility


def list_cases(
    utility: Utility | None = None,
    customer_id: Annotated[str | None, Option("--customer")] = None,
    campaign_id: Annotated[str | None, Option("--campaign")] = None,
    region: str | None = None,
    since: options.OptionalDate = None,
    until: options.OptionalDate = None,
    case_status: Annotated[CaseStatus | None, Option("--status")] = None,
    verdict: Verdict | None = None,
    leads: Annotated[bool, Option("--leads", help="Only those to inspect again.")] = False,
    limit: int = 100,
    cursor: options.Cursor = None,
) -> CommandResult:
    """List confirmed losses with their billing, and whether consumption rose after the repair."""
    filters = CaseFilter(
        utility=utility,
        customer_id=customer_id,
        campaign_id=campaign_id,
        region=region,
        since=since,
        until=until,
        case_status=case_status,
        verdict=verdict,
        is_lead=leads or None,
        limit=limit,
        cursor=cursor,
    )
    with open_command_database() as database, database.snapshot() as snapshot:
        page = service.list_cases(database, snapshot, filters)
    if not page.items:
        return CommandResult(page, "No case matches.")
    rows = [
        dict(case)
        | {"id": case.inspection_id or case.id}
        | {name: _format_money(getattr(case, name)) for name in AMOUNT_COLUMNS}
        for case in page.items
    ]
    columns = ["id", "customer_id", "inspected_on", "case_status", *AMOUNT_COLUMNS]
    totals = page.totals
    text = join_lines(
        format_table(rows, [*columns, "verdict", "is_lead"]),
        f"Cases {totals.case_count:,}, leads {totals.lead_count:,}, billed "
        f"{totals.billed_amount:,.2f}, collected {totals.collected_amount:,.2f}",
        page.next_cursor and f"Next page: --cursor {page.next_cursor}",
    )
    return CommandResult(page, text)


def show_case(inspection_id: options.InspectionKey) -> CommandResult:
    """Show one case, with its monthly consumption and that of similar customers."""
    with open_command_database() as database, database.snapshot() as snapshot:
        case = service.get_follow_up(database, snapshot, resolve_key(snapshot, inspection_id).id)
    columns = ["month", "is_after_repair", "read_days", "consumption", "peer_consumption", "window"]
    text = join_lines(
        f"Customer {case.customer_id}, inspected on {case.inspected_on}: "
        f"{case.case_status or 'open'}, billed {_format_money(case.billed_amount)}, collected "
        f"{_format_money(case.collected_amount)}",
        f"{case.explanation}.\n",
        format_table(case.months, columns),
    )
    return CommandResult(case, text)


def _format_money(amount: float | None) -> str:
    return "-" if amount is None else f"{amount:,.2f}"
