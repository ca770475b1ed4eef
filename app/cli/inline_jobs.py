"""Running a job in the command's process."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from app.cli.database import commit_audit_entry
from app.cli.progress import display_progress
from app.core.settings import Settings
from app.db.database import Database
from app.platform.jobs.schemas import JobKind
from app.worker.runner import run_job_inline


def run_command_job(
    database: Database,
    kind: JobKind,
    request: BaseModel,
    file: Path | None = None,
    schedule: str | None = None,
) -> dict[str, Any]:
    """Audit the command, then run the job with a progress display and return its result."""
    commit_audit_entry(database)
    with display_progress() as progress:
        return run_job_inline(
            database, Settings(), kind, request, file=file, schedule=schedule, progress=progress
        )
