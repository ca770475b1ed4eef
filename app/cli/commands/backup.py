"""The `backup` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from app.cli.database import write_audit_entry
from app.cli.execution import CommandResult
from app.core.settings import Settings
from app.db.database import connect_database
from app.db.migrations import get_current_revision, get_head_revision
from app.operations.backups.dump import write_backup


def back_up_database(
    out: Annotated[Path, Option(dir_okay=False, help="The file to write.")],
) -> CommandResult:
    """Write a consistent snapshot of all of Meterhound's data to a file. Writes can continue."""
    settings = Settings()
    with connect_database(settings) as database:
        write_backup(settings, database, out)
        with database.transaction() as connection:
            # The audit table of another revision may have other columns.
            if get_current_revision(connection) == get_head_revision():
                write_audit_entry(connection)
    byte_count = out.stat().st_size
    return CommandResult(
        {"out": out, "bytes": byte_count}, f"Wrote {out}: {byte_count / 2**20:,.1f} MB."
    )
