"""Add the log behind the change feeds of inspections and leads."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0028"
down_revision = "0027"

# By table: the query of the entries for the changed rows, which are in `{rows}`.
INSPECTION_ENTRIES = {
    "inspections": "SELECT id, customer_no, NULL::text[] AS sender_regions FROM {rows}",
    "inspection_submissions": """
        SELECT id, coalesce((
            SELECT customer_no FROM customer_numbers WHERE customer_id = {rows}.customer_id
        ), -1) AS customer_no,
        CASE WHEN starts_with(review_reason, 'unknown_') THEN sender_regions END AS sender_regions
        FROM {rows}""",
}
LEAD_ENTRIES = {
    "leads": "SELECT customer_no FROM {rows}",
    "tips": "SELECT customer_no FROM {rows}",
    "lead_states": """
        SELECT (
            SELECT customer_no FROM leads
            WHERE (leads.campaign_id, leads.rank) = ({rows}.campaign_id, {rows}.rank)
        ) FROM {rows}""",
}
LOG_INSPECTIONS = """
    INSERT INTO feed_log (kind, inspection_uuids, customer_nos, sender_regions)
    SELECT CASE TG_OP WHEN 'INSERT' THEN 'inserted' ELSE 'modified' END,
        array_agg(id), array_agg(customer_no), sender_regions
    FROM (SELECT *, row_number() OVER () / 1000 AS chunk FROM ({entries}) AS entries) AS chunks
    GROUP BY chunk, sender_regions
"""
LOG_LEADS = """
    INSERT INTO feed_log (kind, customer_nos)
    SELECT 'leads', array_agg(customer_no) FROM ({entries}) AS entries HAVING count(*) > 0
"""
LOG_FINDINGS = "INSERT INTO feed_log (kind) SELECT 'findings' WHERE EXISTS ({entries})"
# The first type of a new attribute changes no stored inspection.
LOG_ATTRIBUTE_TYPES = """
    INSERT INTO feed_log (kind) SELECT 'attribute_types' WHERE EXISTS (
        SELECT FROM ({entries}) AS entries
        WHERE TG_OP <> 'INSERT' OR 1 < (
            SELECT count(*) FROM attribute_kinds
            WHERE record = 'inspections' AND attribute_kinds.name = entries.name
        )
    )
"""
LOGGED_TABLES = {
    **{table: (LOG_INSPECTIONS, entries) for table, entries in INSPECTION_ENTRIES.items()},
    **{table: (LOG_LEADS, entries) for table, entries in LEAD_ENTRIES.items()},
    "findings": (LOG_FINDINGS, "SELECT finding FROM {rows}"),
    "attribute_kinds": (
        LOG_ATTRIBUTE_TYPES,
        "SELECT name FROM {rows} WHERE record = 'inspections'",
    ),
}
# OR REPLACE: a restore drops the tables and migrates again. A lookup's plan is cached, so it must
# use the index even while its table is small.
CREATE_FUNCTION = """
CREATE OR REPLACE FUNCTION feed_{table}() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN {log_update}; ELSE {log_other}; END IF;
    RETURN NULL;
END
$$
"""
TRANSITION_TABLES = {
    "insert": "NEW TABLE AS written",
    "update": "NEW TABLE AS written OLD TABLE AS replaced",
    "delete": "OLD TABLE AS written",
}


def upgrade() -> None:
    op.create_table(
        "feed_log",
        sa.Column(
            "transaction_id",
            sa.BigInteger,
            primary_key=True,
            server_default=sa.text("pg_current_xact_id()::text::bigint"),
        ),
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("inspection_uuids", postgresql.ARRAY(sa.Uuid)),
        sa.Column("customer_nos", postgresql.ARRAY(sa.Integer)),
        sa.Column("sender_regions", postgresql.ARRAY(sa.Text)),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            nullable=False,
            server_default=sa.func.clock_timestamp(),
        ),
    )
    # Random ids do not compress.
    op.execute(
        "ALTER TABLE feed_log ALTER inspection_uuids SET STORAGE EXTERNAL, "
        "ALTER customer_nos SET STORAGE EXTERNAL"
    )
    for table, (statement, entries) in LOGGED_TABLES.items():
        written, replaced = (entries.format(rows=rows) for rows in ("written", "replaced"))
        log_update = statement.format(entries=f"{written} UNION {replaced}")
        log_other = statement.format(entries=written)
        op.execute(CREATE_FUNCTION.format(table=table, log_update=log_update, log_other=log_other))
        for operation, transition_tables in TRANSITION_TABLES.items():
            op.execute(
                f"CREATE TRIGGER feed_{operation} AFTER {operation} ON {table} "
                f"REFERENCING {transition_tables} FOR EACH STATEMENT "
                f"EXECUTE FUNCTION feed_{table}()"
            )
