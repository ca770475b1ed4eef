"""The `inspections pending` and `inspections history` commands."""

from typing import Annotated

from typer import Option

from app.cli import options
from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.cli.formatting import format_counts, format_table, join_lines
from app.records.inspections.lookup import list_history, list_records, resolve_key
from app.records.inspections.schemas import ReviewFilter
from app.records.inspections.submissions import count_pending


def list_pending_outcomes(
    inspector: Annotated[str | None, Option(help="Only those of this inspector key name.")] = None,
    limit: int = 100,
    cursor: options.Cursor = None,
) -> CommandResult:
    """List the outcomes that await review, newest first."""
    filters = ReviewFilter(
        review_status="pending", recorded_by=inspector, limit=limit, cursor=cursor
    )
    with open_command_transaction() as connection:
        page = list_records(connection, filters)
        counts = count_pending(connection)
    if not counts:
        return CommandResult(page, "No outcome awaits review.")
    columns = ["id", "recorded_by", "review_reason", "customer_id", "inspected_on", "outcome"]
    text = join_lines(
        format_table(page.items, columns),
        f"Pending: {format_counts(counts)}",
        page.next_cursor and f"Next page: --cursor {page.next_cursor}",
    )
    return CommandResult(page, text)


def list_versions(inspection_id: options.InspectionKey) -> CommandResult:
    """List every version of an inspection, oldest first."""
    with open_command_transaction() as connection:
        versions = list_history(connection, resolve_key(connection, inspection_id).id)
    rows = [dict(version.visit) | dict(version) for version in versions]
    version_columns = ["recorded_at", "recorded_by", "import_id", "voided"]
    content_columns = ["inspected_on", "outcome", "ntl_type", "recovered", "review_status"]
    return CommandResult(versions, format_table(rows, version_columns + content_columns))
