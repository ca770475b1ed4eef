"""The context that a job's handler receives."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from app.core.settings import Settings
from app.db.database import Database
from models.core.types import Progress

# Running jobs hold this advisory lock in shared mode. An erasure takes it exclusively, so that no
# job can write the erased customer back.
ALL_JOBS_LOCK = "all jobs"


@dataclass(frozen=True)
class JobContext:
    """The resources of a running job.

    Attributes:
        connection: The job's transaction. Its writes commit together with the job's success.
        progress: Reports a fraction and a step. Raises `JobCancelledError` after a cancellation.
        fetch_file: Returns the local path of the job's input file.
        run_job: Runs another queued job, given its id, in the calling thread.
    """

    database: Database
    settings: Settings
    connection: Connection
    job_id: int
    progress: Progress
    fetch_file: Callable[[], Path]
    run_job: Callable[[int], None]
