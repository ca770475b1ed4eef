"""Schemas of the results of `restore` and `resume`."""

from pathlib import Path

from pydantic import BaseModel


class AccessIds(BaseModel):
    """Ids of API keys and of webhooks."""

    keys: list[int]
    webhooks: list[int]


class RestoreResult(BaseModel):
    """What a restore loaded, suspended, skipped and erased."""

    restored: Path
    suspended: AccessIds
    # Tables and views of the archive that are not Meterhound's.
    skipped_relations: list[str]
    # None without an erasure log.
    erased_customer_count: int | None = None
    # The job that replays the log, if the backup holds waiting jobs that must run before it.
    erasure_job_id: int | None = None
