"""The `findings` commands."""

from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.cli.formatting import format_table
from app.records.inspections import findings
from models.core.types import LossType


def list_findings() -> CommandResult:
    """List the finding codes and their loss types."""
    with open_command_transaction() as connection:
        entries = findings.list_findings(connection)
    return CommandResult(entries, format_table(entries, ["ntl_type", "finding"]))


def set_finding(finding: str, ntl_type: LossType) -> CommandResult:
    """Map a finding code or phrase to a loss type."""
    with open_command_transaction() as connection:
        entry = findings.set_finding(connection, finding, ntl_type)
    return CommandResult(entry, f"{entry.finding!r} stands for {ntl_type}.")


def remove_finding(finding: str) -> CommandResult:
    """Remove a finding code or phrase."""
    with open_command_transaction() as connection:
        findings.remove_finding(connection, finding)
    return CommandResult({"removed": finding}, f"Removed {finding!r}.")
