"""The child processes that run a worker's jobs, so that jobs do not block its heartbeat.

They are spawned, since OpenMP hangs after a fork, and reused, since boosters are slow to import.
"""

import asyncio
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from functools import cache

from app.core.logging_config import configure_json_logging
from app.core.process_tuning import release_memory, tune_process
from app.core.settings import Settings
from app.db.database import Database
from app.platform.jobs.execution import record_job_failure
from app.worker import temp_directories
from app.worker.runner import run_queued_job


class JobProcessPool:
    """One single-process executor per concurrent job, so that one job can be killed alone."""

    def __init__(self, url: str, settings: Settings) -> None:
        self._url = url
        self._settings = settings
        self._idle: list[tuple[ProcessPoolExecutor, int]] = []

    async def run(self, job_id: int) -> None:
        """Run a queued job in an idle or new process. Cancellation kills that process."""
        loop = asyncio.get_running_loop()
        if self._idle:
            executor, pid = self._idle.pop()
        else:
            executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            pid = await loop.run_in_executor(executor, _initialize_process, self._settings)
        try:
            await loop.run_in_executor(executor, _run, self._url, self._settings, job_id)
        except asyncio.CancelledError:
            os.kill(pid, signal.SIGKILL)
            executor.shutdown()
            raise
        except Exception:
            executor.shutdown(wait=False)
            raise
        # Not awaited: meanwhile the next job would find no idle process, and spawn another.
        executor.submit(release_memory)
        self._idle.append((executor, pid))

    def close(self) -> None:
        """Stop the idle processes and remove their temporary directories."""
        while self._idle:
            executor, _ = self._idle.pop()
            executor.shutdown()
        temp_directories.remove_orphaned_directories()


def _initialize_process(settings: Settings) -> int:
    """Configure a new child process and return its process id."""

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    configure_json_logging(settings.log_level)
    tune_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # HTTP requests take priority if the API runs on the same host.
    os.nice(5)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    return os.getpid()


def _run(url: str, settings: Settings, job_id: int) -> None:
    try:
        temp_directories.use_process_directory()
    except OSError as error:
        record_job_failure(_get_database(url), job_id, error)
    else:
        run_queued_job(_get_database(url), settings, job_id)


@cache
def _get_database(url: str) -> Database:
    return Database(url)
