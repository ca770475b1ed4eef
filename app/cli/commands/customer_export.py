"""The `customer export` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.cli.formatting import format_counts
from app.core.file_writers import check_writable
from app.operations.privacy import export


def export_customer(
    customer_id: str, out: Annotated[Path, Option(dir_okay=False, help="A .zip file to write.")]
) -> CommandResult:
    """Write the customer's records, scores, leads and photos to a file."""
    check_writable(out, export.CUSTOMER_EXPORT_EXTENSIONS)
    with open_command_database() as database, database.snapshot() as snapshot:
        row_counts = export.export_customer(snapshot, customer_id, out)
    return CommandResult(
        {"rows": row_counts, "out": out}, f"Wrote {out}: {format_counts(row_counts)}."
    )
