"""The `resume` command."""

from typing import Annotated

from typer import Option

from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.operations.backups import suspension
from app.operations.backups.schemas import AccessIds


def resume_access(
    key_id: Annotated[list[int] | None, Option("--key", help="A key's id. Repeatable.")] = None,
    webhook_id: Annotated[
        list[int] | None, Option("--webhook", help="A webhook's id. Repeatable.")
    ] = None,
) -> CommandResult:
    """Resume the keys and webhooks that a restore suspended. Without options, resume them all."""
    selected = AccessIds(keys=key_id or [], webhooks=webhook_id or [])
    with open_command_transaction() as connection:
        if not (key_id or webhook_id):
            selected = suspension.list_suspended(connection)
        suspension.resume_access(connection, selected)
    return CommandResult({"resumed": selected}, f"Resumed {format_access_counts(selected)}.")


def format_access_counts(ids: AccessIds) -> str:
    """Format the number of keys and of webhooks in `ids`."""
    return f"{len(ids.keys):,} key(s) and {len(ids.webhooks):,} webhook(s)"
