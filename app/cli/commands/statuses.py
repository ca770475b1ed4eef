"""The `statuses` commands."""

from typing import Literal

from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.cli.formatting import format_table
from app.records.statuses import service


def list_statuses() -> CommandResult:
    """List the classified contract statuses. Any other status counts as active."""
    with open_command_transaction() as connection:
        entries = service.list_statuses(connection)
    rows = [
        {"status": entry.status, "contract": "active" if entry.active else "inactive"}
        for entry in entries
    ]
    return CommandResult(entries, format_table(rows, ["status", "contract"]))


def set_status(status: str, state: Literal["active", "inactive"]) -> CommandResult:
    """Classify a status. Matching ignores case, accents and separators."""
    with open_command_transaction() as connection:
        entry = service.set_status(connection, status, active=state == "active")
    return CommandResult(entry, f"{entry.status!r} is an {state} contract.")


def remove_status(status: str) -> CommandResult:
    """Remove the classification of a status."""
    with open_command_transaction() as connection:
        service.remove_status(connection, status)
    return CommandResult({"removed": status}, f"Removed {status!r}.")
