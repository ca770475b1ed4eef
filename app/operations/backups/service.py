"""Restoring a backup: loading, suspension of access, and replay of the erasure log."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psycopg
from sqlalchemy import Connection, exists, select
from sqlalchemy.exc import DBAPIError

from app.core.errors import MeterhoundError
from app.core.settings import Settings
from app.db.database import Database
from app.operations.backups.archive import Archive
from app.operations.backups.programs import find_program
from app.operations.backups.restore import load_archive
from app.operations.backups.schemas import RestoreResult
from app.operations.backups.suspension import list_suspended, suspend_access
from app.operations.privacy.erasure import IS_PENDING_WORKER_JOB, replay_entries
from app.operations.privacy.erasure_log import find_new_entries
from app.operations.privacy.schemas import ErasureRequest, LogEntry
from app.platform.jobs import queue
from app.platform.jobs.execution import recover_abandoned_jobs
from app.platform.jobs.service import get_job


def restore_backup(
    settings: Settings,
    connection: Connection,
    path: Path,
    *,
    keep_keys: bool,
    log_entries: Sequence[LogEntry] | None,
) -> RestoreResult:
    """Load and migrate the backup at `path`, all in the caller's transaction.

    Unless `keep_keys`, keys and webhooks are suspended. `log_entries` are replayed at once, unless
    the backup holds waiting jobs, whose uploads may name an erased customer. Then they are queued
    as the job `erasure_job_id`, which the caller runs after the commit.
    """
    with _report_rollback():
        archive = Archive(find_program(settings, connection, "pg_restore"), path)
        skipped_relations = load_archive(connection, archive)
        if not keep_keys:
            suspend_access(connection)
        result = RestoreResult(
            restored=path, suspended=list_suspended(connection), skipped_relations=skipped_relations
        )
        if log_entries is not None:
            # An erasure redacts the requests of finished jobs only.
            recover_abandoned_jobs(connection, inline=True)
            entries = find_new_entries(connection, log_entries)
            if entries and connection.scalar(select(exists().where(IS_PENDING_WORKER_JOB))):
                request = ErasureRequest(log_entries=entries)
                result.erasure_job_id = queue.submit_job(connection, "erasure", request).id
            else:
                result.erased_customer_count = replay_entries(connection, entries).customer_count
    return result


def get_replayed_count(database: Database, job_id: int) -> int:
    """Return the number of customers that a restore's erasure job erased, or raise if it failed."""
    with database.snapshot() as snapshot:
        job = get_job(snapshot, job_id)
    if job.result is None:
        raise MeterhoundError(
            f"The backup was restored, but erasure job {job_id} has the status {job.status}. "
            "Run: meterhound customer replay-erasures FILE"
        )
    return int(job.result["customer_count"])


@contextmanager
def _report_rollback() -> Iterator[None]:
    try:
        yield
    except MeterhoundError as error:
        raise type(error)(f"Nothing was restored. {error}") from error
    except (DBAPIError, psycopg.Error) as error:
        cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
        raise MeterhoundError(f"Nothing was restored. Postgres reported: {cause}.") from error
