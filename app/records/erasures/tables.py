"""The table of the erasure log."""

from sqlalchemy import Column, Date, Table, Text, Uuid, text

from app.db.database import metadata

# The erasure log. When an id is numbered again, the trigger `block_erased_customers` on
# `customer_numbers` turns its `blocked_until` into a row of `do_not_visit`.
erasures = Table(
    "erasures",
    metadata,
    Column("id", Uuid, primary_key=True, server_default=text("gen_random_uuid()")),
    # Per row, because a replayed log may use a key that this database never had.
    Column("hash_key", Text, nullable=False),
    Column("id_hash", Text, nullable=False, index=True),
    # The last day of the do-not-visit entry: `date.max` if it had none, null without an entry.
    Column("blocked_until", Date),
)
