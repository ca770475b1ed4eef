"""The procrastinate queues, which pass job ids and background tasks to workers."""

import math
from datetime import timedelta
from typing import IO

import procrastinate
from pydantic import BaseModel
from sqlalchemy import Connection, func, select, text

from app.db.dataframes import get_driver_connection
from app.platform.jobs import service
from app.platform.jobs.schemas import Job, JobKind

SCHEMA = "procrastinate"
JOB_TASK = "run_job"
JOB_QUEUE = "default"
# Webhook deliveries and retention, which must not wait for a long job.
BACKGROUND_QUEUE = "background"
QUEUES = (JOB_QUEUE, BACKGROUND_QUEUE)
# Three heartbeat intervals.
HEARTBEAT_TIMEOUT = timedelta(seconds=30)

# This app is never opened: tasks are deferred on the caller's connection.
_queue = procrastinate.App(connector=procrastinate.SyncPsycopgConnector())


def submit_job(
    connection: Connection,
    kind: JobKind,
    request: BaseModel,
    file: IO[bytes] | None = None,
    *,
    schedule: str | None = None,
) -> Job:
    """Create a job with its input `file`, and enqueue it, all in the caller's transaction."""
    job = service.create_job(connection, kind, request, inline=False, schedule=schedule)
    if file:
        service.attach_file(connection, job.id, file)
    enqueue_job(connection, job.id)
    return job


def enqueue_job(connection: Connection, job_id: int) -> None:
    """Defer the task that runs the job, in the caller's transaction."""
    _add_queue_to_search_path(connection)
    _queue.configure_task(
        JOB_TASK, queue=JOB_QUEUE, connection=get_driver_connection(connection)
    ).defer(job_id=job_id)


def count_live_workers(connection: Connection) -> int:
    """Count the worker processes with a heartbeat within `HEARTBEAT_TIMEOUT`."""
    query = f"SELECT count(*) FROM {SCHEMA}.procrastinate_workers WHERE last_heartbeat > :since"
    since = connection.execute(select(func.clock_timestamp())).scalar_one() - HEARTBEAT_TIMEOUT
    consumer_count = connection.execute(text(query), {"since": since}).scalar_one()
    # Each worker process registers one procrastinate worker per queue.
    return math.ceil(int(consumer_count) / len(QUEUES))


def delete_timed_out_tasks(connection: Connection, task_name: str, timeout: timedelta) -> None:
    """Delete the running tasks of `task_name` that started over `timeout` ago, to free their locks.

    Procrastinate itself recovers a task only if its worker's heartbeat has stopped.
    """
    _add_queue_to_search_path(connection)
    statement = """
        DELETE FROM procrastinate_jobs AS task WHERE task_name = :task_name AND status = 'doing'
        AND (SELECT max(at) FROM procrastinate_events WHERE job_id = task.id) < now() - :timeout
    """
    connection.execute(text(statement), {"task_name": task_name, "timeout": timeout})


def _add_queue_to_search_path(connection: Connection) -> None:
    """Let procrastinate's functions and triggers find their tables, in this transaction."""
    search_path = func.current_setting("search_path").concat(f", {SCHEMA}")
    connection.execute(select(func.set_config("search_path", search_path, True)))
