"""Tables of webhooks and their deliveries."""

from sqlalchemy import (
    BigInteger,
    Column,
    DateTime,
    ForeignKey,
    Identity,
    Index,
    Integer,
    Table,
    Text,
    Uuid,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from app.db.database import build_created_at_column, metadata

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    Column("url", Text, nullable=False),
    Column("events", ARRAY(Text), nullable=False),
    # Signing needs the secret itself, so it cannot be a hash.
    Column("secret", Text, nullable=False),
    build_created_at_column(),
    # Set by a restore. Events are queued, and not sent.
    Column("suspended_at", DateTime(timezone=True)),
    # Set by a 410. Events are not queued.
    Column("disabled_at", DateTime(timezone=True)),
    # Nothing is sent before this time, and then one request at a time until one succeeds.
    Column("throttled_until", DateTime(timezone=True)),
)

deliveries = Table(
    "webhook_deliveries",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    # The receiver's deduplication key. Unlike `id`, it is not reused after a restore.
    Column("message_id", Uuid, nullable=False, server_default=text("gen_random_uuid()")),
    Column("webhook_id", ForeignKey(webhooks.c.id, ondelete="CASCADE"), nullable=False),
    Column("event", Text, nullable=False),
    Column("data", JSONB, nullable=False),
    Column("status", Text, nullable=False, server_default="pending"),
    Column("attempts", Integer, nullable=False, server_default="0"),
    Column("next_attempt_at", DateTime(timezone=True), server_default=func.now()),
    Column("last_error", Text),
    build_created_at_column(),
    Index(None, "webhook_id", "next_attempt_at"),
)
