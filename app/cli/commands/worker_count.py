"""The `jobs workers` command."""

from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.core.errors import UnavailableError
from app.platform.jobs.queue import count_live_workers


def count_workers() -> CommandResult:
    """Count the live workers, and fail if there is none."""
    with open_command_transaction() as connection:
        worker_count = count_live_workers(connection)
    if not worker_count:
        raise UnavailableError("No worker is alive. Start one with: meterhound worker")
    return CommandResult({"workers": worker_count}, f"Workers alive: {worker_count}.")
