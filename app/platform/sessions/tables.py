"""The table of console sessions and sign-in links, which stores only token hashes."""

from sqlalchemy import Column, DateTime, ForeignKey, Table, Text

from app.db.database import build_created_at_column, metadata
from app.platform.auth.tables import api_keys

sessions = Table(
    "sessions",
    metadata,
    Column("token_hash", Text, primary_key=True),
    # "session", or "link" for a token that can be exchanged for a session once.
    Column("kind", Text, nullable=False),
    Column("key_id", ForeignKey(api_keys.c.id, ondelete="CASCADE"), nullable=False),
    build_created_at_column(),
    Column("expires_at", DateTime(timezone=True), nullable=False),
)
