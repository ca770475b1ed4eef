"""The `restore` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from app.cli import options
from app.cli.commands.resume import format_access_counts
from app.cli.database import write_audit_entry
from app.cli.execution import CommandResult
from app.cli.formatting import join_lines
from app.core.settings import Settings
from app.db.database import connect_database
from app.operations.backups.schemas import RestoreResult
from app.operations.backups.service import get_replayed_count, restore_backup
from app.operations.privacy.erasure_log import read_log
from app.worker.runner import run_queued_job


def restore_database(
    file: options.InputFile,
    keep_keys: Annotated[
        bool, Option("--keep-keys", help="Do not suspend the backup's keys and webhooks.")
    ] = False,
    erasure_log: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="A file of `customer export-erasures` to replay."),
    ] = None,
) -> CommandResult:
    """Load a backup into a database that holds no data. Its keys and webhooks are suspended."""
    log_entries = read_log(erasure_log) if erasure_log else None
    settings = Settings()
    with connect_database(settings) as database:
        with database.transaction() as connection:
            result = restore_backup(
                settings, connection, file, keep_keys=keep_keys, log_entries=log_entries
            )
            write_audit_entry(connection)
        if result.erasure_job_id:
            run_queued_job(database, settings, result.erasure_job_id)
            result.erased_customer_count = get_replayed_count(database, result.erasure_job_id)
    return CommandResult(result, _format_restore_result(result))


def _format_restore_result(result: RestoreResult) -> str:
    lines = [f"Restored {result.restored}."]
    if result.skipped_relations:
        lines.append(f"Skipped, as not Meterhound's: {', '.join(result.skipped_relations)}.")
    if result.erased_customer_count is None:
        lines.append(
            "Any customers erased after this backup are back. Erase them again with: "
            "meterhound customer replay-erasures FILE"
        )
    else:
        lines.append(f"Customers erased again: {result.erased_customer_count:,}.")
    if result.suspended.keys or result.suspended.webhooks:
        lines.append(
            f"Suspended {format_access_counts(result.suspended)}. Repeat any revocation or removal "
            "made after this backup, then run: meterhound resume [--key ID] [--webhook ID]"
        )
    return join_lines(*lines)
