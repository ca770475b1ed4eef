"""Schemas of jobs."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from app.db.pagination import PageRequest

JobKind = Literal[
    "import", "undo", "training", "retraining", "scoring", "campaign", "evaluation", "erasure"
]
JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED_STATUSES: tuple[JobStatus, ...] = ("queued", "running")


class Job(BaseModel):
    """A job's status, progress and result."""

    id: int
    kind: JobKind
    status: JobStatus
    progress: float = Field(description="From 0 to 1.")
    step: str | None
    result: dict[str, Any] | None
    error: dict[str, Any] | None = Field(description="A problem document, if the job failed.")
    schedule: str | None = Field(description="The schedule that started the job.")
    created_at: datetime
    finished_at: datetime | None


class JobFilter(PageRequest):
    """Filters and pagination for listing jobs."""

    kind: JobKind | None = None
    status: JobStatus | None = None
    schedule: str | None = None
