"""The table behind the change feeds of inspections and leads."""

from sqlalchemy import BigInteger, Column, Identity, Integer, Table, Text, Uuid, text
from sqlalchemy.dialects.postgresql import ARRAY

from app.db.database import build_created_at_column, metadata

# Statement triggers insert a row per 1,000 written rows, so a bulk import costs few inserts and no
# writer waits for another. `kind` is one of:
#   "inserted", "modified": rows of `inspections` or `inspection_submissions`. "modified" is an
#       update or a delete, and has each row's customer from both before and after it.
#   "leads": rows of `leads`, `lead_states` or `tips`. `inspection_uuids` is null.
#   "findings", "attribute_types": a setting that applies when inspections are read. Both arrays
#       are null, since a trigger would miss the inspections of a concurrent transaction.
#   "expired": it replaces deleted rows, and has their highest `transaction_id`.
feed_log = Table(
    "feed_log",
    metadata,
    Column(
        "transaction_id",
        BigInteger,
        primary_key=True,
        server_default=text("pg_current_xact_id()::text::bigint"),
    ),
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("kind", Text, nullable=False),
    # Parallel arrays. The number of an unknown customer is -1.
    Column("inspection_uuids", ARRAY(Uuid)),
    Column("customer_nos", ARRAY(Integer)),
    # Of submissions whose sender knew no such customer.
    Column("sender_regions", ARRAY(Text)),
    build_created_at_column(),
)
