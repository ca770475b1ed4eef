"""The procrastinate task that sends a webhook's due deliveries.

Each webhook has its own task and lock, so a slow receiver delays no other, and no two workers send
the same delivery. The worker defers the task, not the event's transaction: that keeps the queue
off the request path, and covers deliveries that become due by a retry, a restore or a resume.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing
from datetime import timedelta
from typing import Concatenate

import procrastinate
from sqlalchemy import Connection

from app.db.database import Database
from app.platform.jobs import queue
from app.platform.webhooks import outbox
from app.platform.webhooks.address_policy import Networks
from app.worker.webhook_client import WebhookClient

logger = logging.getLogger(__name__)

DELIVERY_TASK = "deliver_webhook"
DELIVERY_BATCH_SIZE = 8
# A task starts no batch after this time. The next task continues.
MAX_SEND_SECONDS = 60
# A task that is `doing` for this long has ended, but its worker could not record that.
TASK_TIMEOUT = timedelta(minutes=5)


async def enqueue_due_webhooks(app: procrastinate.App, database: Database) -> None:
    """Defer a task for each webhook that has due deliveries and no unfinished task."""
    try:
        webhook_ids = await _run_in_transaction(database, outbox.list_due_webhook_ids)
    except Exception as error:
        logger.warning("outbox_unread", extra={"fields": {"error": type(error).__name__}})
        return
    if not webhook_ids:
        return
    await _run_in_transaction(database, queue.delete_timed_out_tasks, DELIVERY_TASK, TASK_TIMEOUT)
    tasks = await app.job_manager.list_jobs_async(task=DELIVERY_TASK)
    held_locks = {task.lock for task in tasks if task.status in ("todo", "doing")}
    for webhook_id in webhook_ids:
        # Two workers may both defer a task. The lock then runs them in sequence.
        if (lock := f"webhook {webhook_id}") not in held_locks:
            deferrer = app.configure_task(DELIVERY_TASK, queue=queue.BACKGROUND_QUEUE, lock=lock)
            await deferrer.defer_async(webhook_id=webhook_id)


async def send_due_deliveries(
    database: Database, webhook_id: int, allowed_networks: Networks
) -> None:
    """Send the webhook's due deliveries in concurrent batches, and record each batch's results."""
    fields = {"webhook_id": webhook_id}
    deadline = time.monotonic() + MAX_SEND_SECONDS
    try:
        webhook = await _run_in_transaction(database, outbox.find_ready_webhook, webhook_id)
        if webhook is None:
            return
        async with aclosing(WebhookClient(webhook.url, webhook.secret, allowed_networks)) as client:
            while time.monotonic() < deadline:
                batch = await _run_in_transaction(
                    database, outbox.start_delivery_attempts, webhook_id, DELIVERY_BATCH_SIZE
                )
                if not batch:
                    return
                failures = await asyncio.gather(*map(client.send, batch))
                attempts = list(zip(batch, failures, strict=True))
                await _run_in_transaction(
                    database, outbox.record_delivery_attempts, webhook_id, attempts
                )
                if failure_count := sum(failure is not None for failure in failures):
                    logger.warning(
                        "deliveries_failed", extra={"fields": fields | {"count": failure_count}}
                    )
    except Exception:
        logger.exception("deliveries_interrupted", extra={"fields": fields})


async def _run_in_transaction[**Parameters, Result](
    database: Database,
    function: Callable[Concatenate[Connection, Parameters], Result],
    *args: Parameters.args,
    **kwargs: Parameters.kwargs,
) -> Result:
    """Call `function` with a new transaction, on a thread."""

    def run() -> Result:
        with database.transaction() as connection:
            return function(connection, *args, **kwargs)

    return await asyncio.to_thread(run)
