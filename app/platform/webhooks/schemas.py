"""Schemas of webhooks and their deliveries."""

from datetime import datetime
from typing import Any, get_args
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, HttpUrl

from app.db.pagination import PageRequest
from app.platform.auth.schemas import SECRET_FIELD_DESCRIPTION, SecretResponse
from app.platform.webhooks.events import DeliveryStatus, WebhookEvent


class WebhookRequest(BaseModel):
    """A URL, and the events to send to it."""

    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={
            "examples": [{"url": "https://billing.example/hooks", "events": ["outcome.posted"]}]
        },
    )

    url: HttpUrl
    events: list[WebhookEvent] = Field(list(get_args(WebhookEvent)), min_length=1)


class Webhook(BaseModel):
    """A registered webhook."""

    id: int
    url: str
    events: list[WebhookEvent]
    created_at: datetime
    suspended_at: datetime | None = Field(
        None, description="Set by a restore. Deliveries wait until `meterhound resume`."
    )
    disabled_at: datetime | None = Field(
        None, description="When the receiver answered 410. A retry enables the webhook again."
    )
    throttled_until: datetime | None = Field(
        None, description="The receiver is overloaded, and gets no request before this time."
    )


class NewWebhook(Webhook, SecretResponse):
    """A webhook that was just registered, with its signing secret."""

    secret_field = "secret"

    secret: str = Field(description=SECRET_FIELD_DESCRIPTION)


class Delivery(BaseModel):
    """One event for one webhook, with the state of its attempts."""

    id: int
    message_id: UUID = Field(description="The header `webhook-id`, the same at each attempt.")
    event: WebhookEvent
    data: dict[str, Any]
    status: DeliveryStatus
    attempts: int
    next_attempt_at: datetime | None
    last_error: str | None
    created_at: datetime


class DeliveryFilter(PageRequest):
    """Filters and pagination for listing deliveries."""

    status: DeliveryStatus | None = None


class RetryResult(BaseModel):
    """The number of deliveries that were rescheduled."""

    retried: int
