"""The `audit` command."""

from typing import Annotated

from typer import Option

from app.cli import options
from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.cli.formatting import format_table
from app.db.pagination import Page
from app.operations.audit.schemas import AuditEntry, AuditFilter
from app.operations.audit.service import list_entries


def list_audit_entries(
    limit: int = 100,
    actor: Annotated[str | None, Option(help="A key's name, or a system user.")] = None,
    action: Annotated[str | None, Option(help="A substring, such as 'approve'.")] = None,
    customer_id: str | None = None,
    since: Annotated[str | None, Option(metavar="2025-04-09T00:00Z")] = None,
    cursor: options.Cursor = None,
) -> CommandResult:
    """List who changed, approved or exported what, newest first."""
    filters = AuditFilter(
        limit=limit, actor=actor, action=action, customer_id=customer_id, since=since, cursor=cursor
    )
    with open_command_transaction() as connection:
        rows = list_entries(connection, filters)
    page = Page[AuditEntry].model_validate(dict(rows))
    columns = ["created_at", "actor", "action", "subject", "result", "customer_ids"]
    return CommandResult(page, format_table(page.items, columns))
