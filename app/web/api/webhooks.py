"""Routes for webhooks and their deliveries."""

from typing import Annotated

from fastapi import Query, Request

from app.db.pagination import Page, RowDict
from app.platform.auth.roles import ADMIN_ROLES
from app.platform.webhooks import service
from app.platform.webhooks.schemas import (
    Delivery,
    DeliveryFilter,
    NewWebhook,
    RetryResult,
    Webhook,
    WebhookRequest,
)
from app.web.http.dependencies import Snapshot, Transaction
from app.web.http.policy import RoutePolicy
from app.web.http.routing import create_authorized_router

router = create_authorized_router("webhooks")


@router.post("/webhooks", operation_id="add_webhook", status_code=201)
@RoutePolicy(ADMIN_ROLES, audit="write")
def add_webhook(connection: Transaction, request: Request, webhook: WebhookRequest) -> NewWebhook:
    """Register a webhook. Later events are posted to `url`, signed with the returned `secret`."""
    return service.add_webhook(connection, webhook, request.app.state.settings.webhook_networks)


@router.get("/webhooks", operation_id="list_webhooks")
@RoutePolicy(ADMIN_ROLES, audit="none")
def list_webhooks(snapshot: Snapshot) -> list[Webhook]:
    """List the webhooks, without their secrets."""
    return service.list_webhooks(snapshot)


@router.delete("/webhooks/{webhook_id}", operation_id="remove_webhook", status_code=204)
@RoutePolicy(ADMIN_ROLES, audit="write")
def remove_webhook(connection: Transaction, webhook_id: int) -> None:
    """Delete a webhook with all of its deliveries, including pending ones."""
    service.remove_webhook(connection, webhook_id)


@router.get(
    "/webhooks/{webhook_id}/deliveries",
    operation_id="list_deliveries",
    response_model=Page[Delivery],
)
@RoutePolicy(ADMIN_ROLES, audit="none")
def list_deliveries(
    snapshot: Snapshot, webhook_id: int, filters: Annotated[DeliveryFilter, Query()]
) -> Page[RowDict]:
    """List a webhook's deliveries, newest first."""
    return service.list_deliveries(snapshot, webhook_id, filters)


@router.post("/webhooks/{webhook_id}/retry", operation_id="retry_deliveries")
@RoutePolicy(ADMIN_ROLES, audit="write")
def retry_deliveries(connection: Transaction, webhook_id: int) -> RetryResult:
    """Retry all undelivered events now, and re-enable the webhook if a 410 disabled it."""
    return service.retry_deliveries(connection, webhook_id)
