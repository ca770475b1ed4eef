"""The `dossier` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from app.cli import options
from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.cli.formatting import join_lines
from app.core.file_writers import check_writable
from app.reporting.dossiers.service import build_dossier, write_dossier


def export_dossier(
    inspection_id: options.InspectionKey,
    out: Annotated[Path, Option(dir_okay=False, help="An .html file to write.")],
) -> CommandResult:
    """Write the evidence of a confirmed loss for its customer, as one printable HTML file."""
    check_writable(out, (".html",))
    with open_command_database() as database, database.snapshot() as snapshot:
        dossier = build_dossier(database, snapshot, inspection_id)
        unrendered_checksums = write_dossier(out, snapshot, dossier)
    is_accepted = dossier.calculation.accepted_at is not None
    document = {
        "out": out,
        "back_bill_accepted": is_accepted,
        "photo_count": len(dossier.photos),
        "attachment_count": len(dossier.attachments),
        "unrendered_checksums": unrendered_checksums,
    }
    text = join_lines(
        f"Wrote {out}.",
        None if is_accepted else "Nobody has accepted its back-bill, and the dossier says so.",
        *(
            f"The file with SHA-256 {sha256} could not be rendered."
            for sha256 in unrendered_checksums
        ),
    )
    return CommandResult(document, text)
