"""The `customer erase` and `customer replay-erasures` commands."""

from typing import Annotated

from typer import Option

from app.cli import options
from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.cli.formatting import format_counts
from app.cli.inline_jobs import run_command_job
from app.core.errors import InvalidInputError
from app.operations.privacy.erasure_log import find_new_entries, read_log
from app.operations.privacy.schemas import ErasureRequest
from app.records.common.customer_keys import get_customer_no


def erase_customer(
    customer_id: str,
    yes: Annotated[bool, Option("--yes", help="Confirm the irreversible erasure.")] = False,
) -> CommandResult:
    """Erase all of the customer's data. Each of their leads leaves a tombstone."""
    with open_command_database() as database:
        with database.snapshot() as snapshot:
            request = ErasureRequest(customer_no=get_customer_no(snapshot, customer_id))
        if not yes:
            raise InvalidInputError("An erasure cannot be undone. To confirm it, add --yes.")
        result = run_command_job(database, "erasure", request)
    hint = "For a later restore, save the log: meterhound customer export-erasures --out FILE"
    return CommandResult(result, f"Erased: {format_counts(result['erased'])}.\n{hint}")


def replay_erasures(file: options.InputFile) -> CommandResult:
    """Apply the erasures of an exported log that this database lacks. It cannot be undone."""
    entries = read_log(file)
    with open_command_database() as database:
        with database.snapshot() as snapshot:
            request = ErasureRequest(log_entries=find_new_entries(snapshot, entries))
        result = run_command_job(database, "erasure", request)
    return CommandResult(result, f"Customers erased again: {result['customer_count']:,}.")
