"""The `customer export-erasures` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.operations.privacy.erasure_log import export_log


def export_erasures(
    out: Annotated[Path, Option(dir_okay=False, help="The JSON file to write.")],
) -> CommandResult:
    """Write the erasure log, for replay after a restore. It holds keyed hashes, and no ids."""
    with open_command_database() as database, database.snapshot() as snapshot:
        entry_count = export_log(snapshot, out)
    return CommandResult(
        {"entry_count": entry_count, "out": out}, f"Wrote {out}. Entries: {entry_count:,}."
    )
