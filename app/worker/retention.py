"""Retention limits for the tables that would otherwise grow without bound."""

from datetime import timedelta

from sqlalchemy import Connection, delete, func, select

from app.db.database import acquire_advisory_lock
from app.ingestion.history import delete_expired_rejects
from app.platform.idempotency import service as idempotency
from app.platform.jobs.context import ALL_JOBS_LOCK
from app.platform.jobs.tables import jobs
from app.platform.webhooks import outbox
from app.records.aggregate_cache import summaries
from app.records.changes.feed import delete_expired_feed_rows
from app.records.changes.service import merge_expired_changes

JOB_RETENTION = timedelta(90)
# Some cached aggregates are keyed by date, so the cache grows daily. It is refilled on demand.
MAX_SUMMARY_COUNT = 2000
MAX_SUMMARY_BYTES = 2**30


def delete_expired_data(connection: Connection) -> None:
    """Delete expired jobs, rejects, stored responses and deliveries, and clear a full cache."""
    # An erasure updates the same rows, so skip this run while one holds the lock.
    if not acquire_advisory_lock(connection, ALL_JOBS_LOCK, shared=True, wait=False):
        return
    # A schedule shows its last job, however rarely it runs.
    last_scheduled_ids = select(func.max(jobs.c.id)).where(jobs.c.schedule.is_not(None))
    connection.execute(
        delete(jobs).where(
            jobs.c.finished_at < func.now() - JOB_RETENTION,
            jobs.c.id.not_in(last_scheduled_ids.group_by(jobs.c.schedule)),
        )
    )
    delete_expired_rejects(connection)
    idempotency.delete_expired_responses(connection)
    outbox.delete_expired_deliveries(connection)
    merge_expired_changes(connection)
    delete_expired_feed_rows(connection)
    is_cache_full = (func.count() > MAX_SUMMARY_COUNT) | (
        func.sum(func.length(summaries.c.content)) > MAX_SUMMARY_BYTES
    )
    if connection.scalar(select(is_cache_full)):
        connection.execute(delete(summaries))
