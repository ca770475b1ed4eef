"""Registration of webhooks, and listing and retrying of their deliveries."""

import base64
import secrets
from ipaddress import ip_address

from pydantic import HttpUrl
from sqlalchemy import Connection, delete, func, insert, select, update

from app.core.errors import ConflictError, InvalidInputError
from app.db.pagination import Page, RowDict, paginate_query
from app.db.queries import fetch_required_row
from app.platform.webhooks.address_policy import PLAIN_HTTP_MESSAGE, Networks, get_rejection_reason
from app.platform.webhooks.schemas import (
    DeliveryFilter,
    NewWebhook,
    RetryResult,
    Webhook,
    WebhookRequest,
)
from app.platform.webhooks.tables import deliveries, webhooks


def add_webhook(
    connection: Connection, request: WebhookRequest, allowed_networks: Networks
) -> NewWebhook:
    """Register a webhook with a new secret. Raise `InvalidInputError` for a forbidden URL."""
    if reason := _get_url_rejection_reason(request.url, allowed_networks):
        raise InvalidInputError(reason)
    statement = insert(webhooks).values(
        url=str(request.url),
        events=sorted(set(request.events)),
        secret=f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}",
    )
    return NewWebhook(**connection.execute(statement.returning(webhooks)).mappings().one())


def list_webhooks(connection: Connection) -> list[Webhook]:
    """Return all webhooks, without their secrets."""
    rows = connection.execute(select(webhooks).order_by("id")).mappings()
    return [Webhook(**row) for row in rows]


def remove_webhook(connection: Connection, webhook_id: int) -> None:
    """Delete the webhook and all of its deliveries, including pending ones."""
    _check_webhook_exists(connection, webhook_id)
    connection.execute(delete(webhooks).filter_by(id=webhook_id))


def list_deliveries(
    connection: Connection, webhook_id: int, filters: DeliveryFilter
) -> Page[RowDict]:
    """Return a page of the webhook's deliveries, newest first."""
    _check_webhook_exists(connection, webhook_id)
    query = select(deliveries).filter_by(
        webhook_id=webhook_id, **filters.model_dump(include={"status"}, exclude_none=True)
    )
    return paginate_query(connection, query, [deliveries.c.id], filters, descending=True)


def retry_deliveries(connection: Connection, webhook_id: int) -> RetryResult:
    """Enable the webhook, end its throttling, and reset the attempts of all undelivered events."""
    _check_webhook_exists(connection, webhook_id)
    webhook = update(webhooks).filter_by(id=webhook_id, suspended_at=None)
    if not connection.execute(webhook.values(disabled_at=None, throttled_until=None)).rowcount:
        raise ConflictError(
            f"Webhook {webhook_id} was suspended by a restore. Resume it with: "
            f"meterhound resume --webhook {webhook_id}"
        )
    undelivered = update(deliveries).where(
        deliveries.c.webhook_id == webhook_id, deliveries.c.status != "delivered"
    )
    reset = undelivered.values(status="pending", attempts=0, next_attempt_at=func.now())
    return RetryResult(retried=connection.execute(reset).rowcount)


def _check_webhook_exists(connection: Connection, webhook_id: int) -> None:
    query = select(webhooks.c.id).filter_by(id=webhook_id)
    fetch_required_row(connection, query, f"There is no webhook {webhook_id}.")


def _get_url_rejection_reason(url: HttpUrl, allowed_networks: Networks) -> str | None:
    """Return why `url` is forbidden, or None. A host name is resolved and checked per delivery."""
    if url.username or url.password:
        return "url must contain no user name or password. Verify the signature instead."
    try:
        return get_rejection_reason(
            ip_address((url.host or "").strip("[]")), url.scheme, allowed_networks
        )
    except ValueError:
        return None if url.scheme == "https" or allowed_networks else PLAIN_HTTP_MESSAGE
