"""The `worker` command."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import suppress

from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.core.logging_config import configure_json_logging
from app.core.settings import Settings
from app.db.database import Database
from app.worker.main import run_worker_loop


def run_worker() -> Iterator[CommandResult]:
    """Run queued jobs until the process is stopped."""
    settings = Settings()
    configure_json_logging(settings.log_level)
    with open_command_database() as database, suppress(KeyboardInterrupt):
        yield CommandResult({"worker": "started"}, "Waiting for jobs.")
        asyncio.run(_run_until_terminated(database, settings))


async def _run_until_terminated(database: Database, settings: Settings) -> None:
    task = asyncio.create_task(run_worker_loop(database, settings))
    # An exception raised by a signal handler is lost in a finalizer, or counts as a job's failure.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    with suppress(asyncio.CancelledError):
        await task
