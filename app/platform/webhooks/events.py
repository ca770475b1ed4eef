"""Webhook event types and delivery statuses."""

from typing import Literal

WebhookEvent = Literal[
    "job.finished", "campaign.approved", "outcome.posted", "outcome.corrected", "outcome.voided"
]
DeliveryStatus = Literal["pending", "delivered", "failed"]
