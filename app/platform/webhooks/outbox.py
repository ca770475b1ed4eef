"""The transactional outbox: each delivery is inserted in the transaction of its event."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from http import HTTPStatus
from typing import Any

from sqlalchemy import (
    Connection,
    Row,
    Text,
    and_,
    any_,
    bindparam,
    delete,
    exists,
    func,
    select,
    update,
)

from app.db.batch_insert import build_insert_statement
from app.platform.webhooks.backoff import (
    DeliveryFailure,
    compute_retry_delay,
    compute_throttle_delay,
)
from app.platform.webhooks.events import WebhookEvent
from app.platform.webhooks.tables import deliveries, webhooks

DELIVERY_RETENTION = timedelta(30)

DeliveryRow = Row[*tuple[Any, ...]]
DeliveryAttempt = tuple[DeliveryRow, DeliveryFailure | None]
_IS_DUE = deliveries.c.next_attempt_at <= func.now()
_IS_READY = and_(
    webhooks.c.suspended_at.is_(None),
    webhooks.c.disabled_at.is_(None),
    func.coalesce(webhooks.c.throttled_until <= func.now(), True),
)
_FAILED_STATE: Mapping[str, Any] = {"next_attempt_at": None, "status": "failed"}
# The lock skips a webhook that is being removed, which would fail the event's own transaction.
_SELECT_SUBSCRIBERS = (
    select(webhooks.c.id)
    .where(any_(webhooks.c.events) == bindparam("event", type_=Text))
    .where(webhooks.c.disabled_at.is_(None))
    .with_for_update(read=True, key_share=True)
)
_INSERT_DELIVERIES = build_insert_statement(deliveries, ["webhook_id", "event", "data"])


def enqueue_webhook_event(
    connection: Connection, event: WebhookEvent, payloads: Iterable[Mapping[str, Any]]
) -> None:
    """Insert a delivery per payload and subscriber. Without subscribers, `payloads` is not read."""
    if webhook_ids := connection.scalars(_SELECT_SUBSCRIBERS, {"event": event}).all():
        rows = [
            {"webhook_id": webhook_id, "event": event, "data": payload}
            for payload in payloads
            for webhook_id in webhook_ids
        ]
        connection.execute(_INSERT_DELIVERIES, {"rows": rows})


def list_due_webhook_ids(connection: Connection) -> Sequence[int]:
    """Return the ids of the webhooks that can be sent to now and have a due delivery."""
    has_due_delivery = exists().where(deliveries.c.webhook_id == webhooks.c.id, _IS_DUE)
    return connection.scalars(select(webhooks.c.id).where(_IS_READY, has_due_delivery)).all()


def find_ready_webhook(connection: Connection, webhook_id: int) -> Row[*tuple[Any, ...]] | None:
    """Return the webhook's row if it exists and is not suspended, disabled or throttled."""
    return connection.execute(select(webhooks).filter_by(id=webhook_id).where(_IS_READY)).first()


def start_delivery_attempts(
    connection: Connection, webhook_id: int, max_count: int
) -> Sequence[DeliveryRow]:
    """Return up to `max_count` due deliveries, or one after throttling, and count their attempt.

    They stay due until `record_delivery_attempts`, so they are sent again after a crash.
    """
    if (webhook := find_ready_webhook(connection, webhook_id)) is None:
        return []
    due = select(deliveries.c.id).filter_by(webhook_id=webhook_id).where(_IS_DUE)
    batch = due.order_by("next_attempt_at").limit(1 if webhook.throttled_until else max_count)
    # Skip the rows that an erasure or the webhook's removal is deleting.
    batch_ids = func.array(batch.with_for_update(skip_locked=True).scalar_subquery())
    statement = update(deliveries).where(deliveries.c.id == any_(batch_ids))
    statement = statement.values(attempts=deliveries.c.attempts + 1)
    return connection.execute(statement.returning(deliveries)).all()


def record_delivery_attempts(
    connection: Connection, webhook_id: int, attempts: Sequence[DeliveryAttempt]
) -> None:
    """Record the results of one batch: schedule retries, and throttle or disable the webhook."""
    is_gone = any(failure and failure.status == HTTPStatus.GONE for _, failure in attempts)
    # Lock the webhook's row before its deliveries, as `remove_webhook` does, to avoid a deadlock.
    if is_gone:
        webhook = update(webhooks).filter_by(id=webhook_id)
        connection.execute(webhook.values(disabled_at=func.now()))
    else:
        _update_throttle(connection, webhook_id, attempts)
    delivered_ids = [delivery.id for delivery, failure in attempts if failure is None]
    delivered = update(deliveries).where(deliveries.c.id.in_(delivered_ids))
    connection.execute(delivered.values(status="delivered", next_attempt_at=None, last_error=None))
    pending = update(deliveries).filter_by(webhook_id=webhook_id, status="pending")
    for delivery, failure in attempts:
        if failure:
            delay = compute_retry_delay(failure, delivery.attempts)
            state = {"next_attempt_at": func.now() + delay} if delay else _FAILED_STATE
            connection.execute(
                pending.filter_by(id=delivery.id).values(last_error=failure.message, **state)
            )
    if is_gone:
        message = "It answered 410, which disabled the webhook."
        connection.execute(pending.values(last_error=message, **_FAILED_STATE))


def _update_throttle(
    connection: Connection, webhook_id: int, attempts: Sequence[DeliveryAttempt]
) -> None:
    webhook = update(webhooks).filter_by(id=webhook_id)
    throttled_until = webhooks.c.throttled_until
    delays = [
        delay
        for delivery, failure in attempts
        if failure and (delay := compute_throttle_delay(failure, delivery.attempts))
    ]
    if delays:
        latest = func.greatest(throttled_until, func.now() + max(delays))
        connection.execute(webhook.values(throttled_until=latest))
    elif any(failure is None for _, failure in attempts):
        # A time in the future is from another worker's concurrent attempt.
        elapsed = webhook.where(throttled_until <= func.now())
        connection.execute(elapsed.values(throttled_until=None))


def delete_expired_deliveries(connection: Connection) -> None:
    """Delete delivered and failed deliveries that are older than `DELIVERY_RETENTION`."""
    is_expired = deliveries.c.created_at < func.now() - DELIVERY_RETENTION
    connection.execute(delete(deliveries).where(is_expired, deliveries.c.status != "pending"))
