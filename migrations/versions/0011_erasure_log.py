"""Add the erasure log, and the suspended, disabled and throttled states of keys and webhooks.

Also default `created_at` to the time of the insert, not to the start of its transaction.
"""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

# OR REPLACE: a restore drops the tables and migrates again. EXECUTE: a plan that was cached for one
# inserted row would be slow for an import.
CREATE_TRIGGER = """
CREATE OR REPLACE FUNCTION block_erased_customers() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE $insert$
    INSERT INTO do_not_visit (customer_no, customer_id, reason, until)
    SELECT
        customer_no, customer_id, 'On the do-not-visit list when their data was erased',
        nullif(max(blocked_until), '9999-12-31')
    FROM (SELECT DISTINCT hash_key FROM erasures WHERE blocked_until IS NOT NULL) AS keys
    CROSS JOIN inserted
    JOIN erasures
        ON id_hash = encode(sha256(convert_to(keys.hash_key || customer_id, 'UTF8')), 'hex')
    WHERE blocked_until IS NOT NULL
    GROUP BY customer_no, customer_id
    $insert$;
    RETURN NULL;
END
$$;
CREATE TRIGGER block_erased_customers AFTER INSERT ON customer_numbers
REFERENCING NEW TABLE AS inserted FOR EACH STATEMENT EXECUTE FUNCTION block_erased_customers()
"""

# Not `campaigns`: its `created_at` is the time of the snapshot that its leads were selected from.
TIMESTAMPED_TABLES = (
    *("activations", "api_keys", "audit_log", "do_not_visit", "evaluations", "import_rejects"),
    *("imports", "inspection_photos", "jobs", "kept_answers", "models", "score_runs", "sessions"),
    *("webhook_deliveries", "webhooks"),
)


def upgrade() -> None:
    op.create_table(
        "erasures",
        sa.Column("id", sa.Uuid, primary_key=True, server_default=sa.text("gen_random_uuid()")),
        sa.Column("hash_key", sa.Text, nullable=False),
        sa.Column("id_hash", sa.Text, nullable=False),
        sa.Column("blocked_until", sa.Date),
    )
    op.create_index("erasures_id_hash_index", "erasures", ["id_hash"])
    op.execute(CREATE_TRIGGER)

    op.add_column("api_keys", sa.Column("suspended_at", sa.DateTime(timezone=True)))
    for column in ("suspended_at", "disabled_at", "throttled_until"):
        op.add_column("webhooks", sa.Column(column, sa.DateTime(timezone=True)))

    for table in TIMESTAMPED_TABLES:
        op.alter_column(table, "created_at", server_default=sa.func.clock_timestamp())
