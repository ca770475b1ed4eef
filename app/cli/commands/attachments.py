"""The `attachments` commands."""

from pathlib import Path
from typing import Annotated
from uuid import UUID

from typer import Option

from app.cli import options
from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.cli.formatting import format_table
from app.core.file_writers import check_writable, open_atomic
from app.records.inspections import attachments, evidence_files
from app.records.inspections.lookup import resolve_key


def add_attachment(
    inspection_id: options.InspectionKey,
    file: options.InputFile,
    by: options.Actor = options.DEFAULT_ACTOR,
) -> CommandResult:
    """Attach a PDF of at most 10 MB to an inspection. It goes into the dossier whole."""
    with file.open("rb") as stream:
        # One more byte is enough to refuse a larger file.
        content = stream.read(attachments.MAX_ATTACHMENT_BYTES + 1)
    with open_command_transaction() as connection:
        attachment, is_new = attachments.add_attachment(
            connection, inspection_id, content, file.name, by
        )
    state = "Attached" if is_new else "Already attached:"
    return CommandResult(attachment, f"{state} {attachment.file_name}, with id {attachment.id}.")


def list_attachments(
    inspection_id: options.InspectionKey,
    include_removed: Annotated[bool, Option("--include-removed")] = False,
) -> CommandResult:
    """List the attachments of an inspection, oldest first."""
    with open_command_transaction() as connection:
        rows = attachments.list_attachments(
            connection, resolve_key(connection, inspection_id).id, include_removed=include_removed
        )
    columns = ["id", "file_name", "size_bytes", "added_by", "created_at"]
    return CommandResult(rows, format_table(rows, columns + ["removed_at"] * include_removed))


def download_attachment(
    attachment_id: UUID, out: Annotated[Path, Option(dir_okay=False, help="A .pdf file to write.")]
) -> CommandResult:
    """Write an attachment to a file, as it was uploaded."""
    check_writable(out, (".pdf",))
    with open_command_transaction() as connection, open_atomic(out, private=True) as file:
        attachment = attachments.get_attachment(connection, attachment_id)
        file.write(evidence_files.fetch_content(connection, attachment.id))
    return CommandResult(dict(attachment) | {"out": out}, f"Wrote {out}.")


def remove_attachment(
    attachment_id: UUID, by: options.Actor = options.DEFAULT_ACTOR
) -> CommandResult:
    """Remove an attachment from the list and the dossier. It stays readable by its id."""
    with open_command_transaction() as connection:
        attachment = attachments.get_attachment(connection, attachment_id)
        evidence_files.remove_file(connection, attachment, by)
    return CommandResult({"removed": attachment.id}, f"Removed {attachment.file_name}.")
