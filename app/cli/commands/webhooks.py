"""The `webhooks` commands."""

from typing import Annotated

from typer import Option

from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.cli.formatting import format_table
from app.core.settings import Settings
from app.platform.webhooks import service
from app.platform.webhooks.events import DeliveryStatus
from app.platform.webhooks.schemas import Delivery, DeliveryFilter, WebhookRequest


def add_webhook(
    url: str,
    events: Annotated[
        list[str] | None,
        Option("--event", help="Such as outcome.posted. Repeatable. If omitted, every event."),
    ] = None,
) -> CommandResult:
    """Add a webhook, and print the secret that signs its deliveries."""
    request = WebhookRequest(url=url, events=events) if events else WebhookRequest(url=url)
    with open_command_transaction() as connection:
        webhook = service.add_webhook(connection, request, Settings().webhook_networks)
    return CommandResult(
        webhook, f"This is webhook {webhook.id}. Its secret, shown this once: {webhook.secret}"
    )


def list_webhooks() -> CommandResult:
    """List each webhook's URL, events and state."""
    with open_command_transaction() as connection:
        webhooks = service.list_webhooks(connection)
    columns = ["id", "url", "events", "suspended_at", "disabled_at", "throttled_until"]
    return CommandResult(webhooks, format_table(webhooks, columns))


def remove_webhook(webhook_id: int) -> CommandResult:
    """Remove a webhook and all of its deliveries, including pending ones."""
    with open_command_transaction() as connection:
        service.remove_webhook(connection, webhook_id)
    return CommandResult({"removed": webhook_id}, f"Removed webhook {webhook_id}.")


def list_deliveries(
    webhook_id: int, status: DeliveryStatus | None = None, limit: int = 20
) -> CommandResult:
    """List a webhook's deliveries, newest first."""
    filters = DeliveryFilter(status=status, limit=limit)
    with open_command_transaction() as connection:
        page = service.list_deliveries(connection, webhook_id, filters)
    deliveries = [Delivery(**row) for row in page.items]
    columns = ["id", "created_at", "event", "status", "attempts", "last_error"]
    return CommandResult(deliveries, format_table(deliveries, columns))


def retry_deliveries(webhook_id: int) -> CommandResult:
    """Queue all undelivered events for an immediate retry, and enable the webhook if disabled."""
    with open_command_transaction() as connection:
        result = service.retry_deliveries(connection, webhook_id)
    return CommandResult(result, f"Deliveries to be sent again: {result.retried:,}.")
