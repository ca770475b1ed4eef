"""The erasure job. It is a job because it has to wait for running jobs and requests."""

import time
from collections import Counter
from collections.abc import Sequence
from datetime import date

import psycopg
from sqlalchemy import Connection, delete, exists, select, text
from sqlalchemy.exc import OperationalError

from app.campaigns.tables import leads
from app.campaigns.targeting.service import find_exemption_end
from app.db.database import acquire_advisory_lock
from app.modeling.features.tables import population_snapshots
from app.operations.privacy import erasure_log
from app.operations.privacy.data_subject import DataSubject, load_data_subject
from app.operations.privacy.parquet_blobs import CAMPAIGN_COLUMNS, JOB_OUTPUT_COLUMNS
from app.operations.privacy.schemas import ErasureRequest, ErasureResult, LogEntry
from app.operations.privacy.table_rows import erase_rows
from app.operations.privacy.text_redaction import redact_mentions
from app.platform.idempotency import service as idempotency
from app.platform.idempotency.tables import stored_responses
from app.platform.jobs.context import ALL_JOBS_LOCK, JobContext
from app.platform.jobs.schemas import UNFINISHED_STATUSES
from app.platform.jobs.tables import job_files, jobs
from app.records.aggregate_cache import summaries
from app.records.common.data_version import increment_data_version
from app.records.common.tables import customer_numbers
from app.records.derived.tables import derived_segments
from app.records.erasures.service import extend_block, record_erasure
from app.records.readings import segment_writes
from models.i18n.translation import gettext, pgettext

# How long new requests may queue behind the erasure while it waits for a slow one.
LOCK_TIMEOUT_SECONDS = 0.5
# A job that a worker has yet to finish.
IS_PENDING_WORKER_JOB = jobs.c.status.in_(UNFINISHED_STATUSES) & ~jobs.c.attended


def erase_customer(context: JobContext, request: ErasureRequest) -> ErasureResult:
    """Erase the requested customer and log the erasure, or replay the request's log entries."""
    connection = context.connection
    context.progress(0, gettext("Waiting for earlier jobs"))
    _finish_earlier_jobs(context, request)
    acquire_advisory_lock(connection, ALL_JOBS_LOCK)
    context.progress(0.3, pgettext("job step", "Erasing"))
    if request.customer_no is None:
        _block_requests(context)
        return replay_entries(connection, request.log_entries)
    subject = load_data_subject(connection, request.customer_no)
    counts = _erase_job_outputs(connection, subject)
    _block_requests(context)
    blocked_until = find_exemption_end(connection, subject.customer_no)
    record_erasure(connection, subject.customer_id, blocked_until)
    return ErasureResult(erased=counts + _erase_records(connection, subject), customer_count=1)


def replay_entries(connection: Connection, entries: Sequence[LogEntry]) -> ErasureResult:
    """Store `entries`, and erase the customers that they match. No other writer may be running."""
    erasure_log.store_entries(connection, entries)
    customer_nos = erasure_log.find_customer_numbers(connection, entries)
    counts = Counter[str]()
    for customer_no in customer_nos:
        subject = load_data_subject(connection, customer_no)
        blocked_until = find_exemption_end(connection, customer_no)
        extend_block(connection, subject.customer_id, blocked_until)
        counts += _erase_job_outputs(connection, subject) + _erase_records(connection, subject)
    return ErasureResult(erased=counts, customer_count=len(customer_nos))


def _erase_job_outputs(connection: Connection, subject: DataSubject) -> Counter[str]:
    return Counter(
        {
            name: column.erase_rows(connection, subject)
            for name, column in JOB_OUTPUT_COLUMNS.items()
        }
    )


def _erase_records(connection: Connection, subject: DataSubject) -> Counter[str]:
    counts = {
        name: column.erase_rows(connection, subject) for name, column in CAMPAIGN_COLUMNS.items()
    }
    counts["readings"] = segment_writes.remove_customer(connection, subject.customer_no)
    counts |= erase_rows(connection, subject)
    counts[stored_responses.name] = idempotency.delete_customer_responses(
        connection, subject.customer_id
    )
    counts |= redact_mentions(connection, subject)
    connection.execute(delete(summaries))
    connection.execute(delete(derived_segments))
    connection.execute(delete(population_snapshots))
    for record in ("customers", "events", "inspections", "readings"):
        increment_data_version(connection, record, date.min)
    return Counter(counts)


def _finish_earlier_jobs(context: JobContext, request: ErasureRequest) -> None:
    """Run the earlier pending jobs that have an upload or name a customer to be erased.

    An upload can be neither redacted nor dropped, and would import the customer again afterwards.
    """
    has_file = exists().where(job_files.c.job_id == jobs.c.id)
    pending = select(jobs.c.id, jobs.c.request, has_file).where(
        jobs.c.id < context.job_id, IS_PENDING_WORKER_JOB
    )
    with context.database.snapshot() as snapshot:
        customer_nos = (
            erasure_log.find_customer_numbers(snapshot, request.log_entries)
            if request.customer_no is None
            else [request.customer_no]
        )
        subjects = [load_data_subject(snapshot, customer_no) for customer_no in customer_nos]
        earlier_jobs = snapshot.execute(pending.order_by(jobs.c.id)).all()
    for job_id, job_request, has_upload in earlier_jobs:
        if has_upload or any(subject.redact_id(job_request) != job_request for subject in subjects):
            context.run_job(job_id)


def _block_requests(context: JobContext) -> None:
    while not _try_lock_tables(context.connection):
        context.progress(0.6, gettext("Waiting for a long request"))
        time.sleep(4 * LOCK_TIMEOUT_SECONDS)


def _try_lock_tables(connection: Connection) -> bool:
    """Lock `customer_numbers` and `leads`, or return False after `LOCK_TIMEOUT_SECONDS`.

    Every transaction that writes about a customer has read one of the two, and so locks it.
    """
    try:
        with connection.begin_nested():
            connection.execute(text(f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT_SECONDS}s'"))
            connection.execute(text(f"LOCK TABLE {customer_numbers.name}, {leads.name}"))
            connection.execute(text("SET LOCAL lock_timeout TO DEFAULT"))
    except OperationalError as error:
        if isinstance(error.orig, psycopg.errors.LockNotAvailable):
            return False
        raise
    return True
