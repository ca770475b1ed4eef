"""The tables."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("key_hash", sa.Text(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("revoked_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key_hash"),
    )
    op.create_table(
        "area_values",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("region", sa.Text()),
        sa.Column("district", sa.Text()),
        sa.Column("region_key", sa.Text(), nullable=False),
        sa.Column("district_key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("valid_from", sa.Date()),
        sa.Column("received_on", sa.Date(), nullable=False),
        sa.Column("import_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "area_values_district_key_region_key_index", "area_values", ["district_key", "region_key"]
    )
    op.create_table(
        "attribute_kinds",
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), sa.Identity(), nullable=False),
        sa.PrimaryKeyConstraint("record", "name"),
    )
    op.create_table(
        "audit_log",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Integer()),
        sa.Column("request_id", sa.Text()),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", postgresql.JSONB(), nullable=False),
        sa.Column("result", postgresql.JSONB(), nullable=False),
        sa.Column("customer_nos", postgresql.ARRAY(sa.Integer()), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "customer_numbers",
        sa.Column("customer_no", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("customer_id", sa.Text(collation="C"), nullable=False),
        sa.PrimaryKeyConstraint("customer_no"),
        sa.UniqueConstraint("customer_id"),
    )
    op.create_table(
        "customers",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("customer_no", sa.Integer(), nullable=False),
        sa.Column("customer_id", sa.Text(), nullable=False),
        sa.Column("utility", sa.Text()),
        sa.Column("region", sa.Text()),
        sa.Column("district", sa.Text()),
        sa.Column("tariff", sa.Text()),
        sa.Column("contract_status", sa.Text()),
        sa.Column("contract_start", sa.Date()),
        sa.Column("contract_end", sa.Date()),
        sa.Column("contracted_power_kw", sa.Double()),
        sa.Column("meter_type", sa.Text()),
        sa.Column("meter_installed_on", sa.Date()),
        sa.Column("transformer_id", sa.Text()),
        sa.Column("name", sa.Text()),
        sa.Column("address", sa.Text()),
        sa.Column("latitude", sa.Double()),
        sa.Column("longitude", sa.Double()),
        sa.Column("attributes", postgresql.JSONB(), nullable=False),
        sa.Column("valid_from", sa.Date()),
        sa.Column("received_on", sa.Date(), nullable=False),
        sa.Column("import_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("customers_customer_no_index", "customers", ["customer_no"])
    op.create_index(
        "customers_words",
        "customers",
        [
            sa.literal_column(
                "to_tsvector('simple'::regconfig, translate(regexp_replace(NORMALIZE((COALESCE(name, ''::text) || ' '::text) || COALESCE(address, ''::text), NFKD), '[\\u0300-\\u036f]'::text, ''::text, 'g'::text), '-/.'::text, '   '::text))"
            )
        ],
        postgresql_using="gin",
        postgresql_where=sa.text("name IS NOT NULL OR address IS NOT NULL"),
    )
    op.create_table(
        "data_changes",
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("effective_on", sa.Date(), nullable=False),
        sa.Column("writes", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("record", "effective_on"),
    )
    op.create_table(
        "do_not_visit",
        sa.Column("customer_no", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("customer_id", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("until", sa.Date()),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("customer_no"),
    )
    op.create_table(
        "evaluations",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("utility", sa.Text(), nullable=False),
        sa.Column("verdict", postgresql.JSON(), nullable=False),
        sa.Column("document", postgresql.JSON(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "events",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("customer_no", sa.Integer(), nullable=False),
        sa.Column("customer_id", sa.Text(), nullable=False),
        sa.Column("occurred_on", sa.Date(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("utility", sa.Text(), nullable=False),
        sa.Column("meter_id", sa.Text()),
        sa.Column("attributes", postgresql.JSONB(), nullable=False),
        sa.Column("import_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("events_customer_no_index", "events", ["customer_no"])
    op.create_index("events_occurred_on_id_index", "events", ["occurred_on", "id"])
    op.create_table(
        "findings",
        sa.Column("finding", sa.Text(), nullable=False),
        sa.Column("ntl_type", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("finding"),
    )
    op.create_table(
        "import_rejects",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("import_id", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("import_rejects_import_id_index", "import_rejects", ["import_id"])
    op.create_table(
        "imports",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("file_name", sa.Text()),
        sa.Column("accepted", sa.BigInteger(), nullable=False),
        sa.Column("replaced", sa.BigInteger(), nullable=False),
        sa.Column("unchanged", sa.BigInteger(), nullable=False),
        sa.Column("rejected", sa.BigInteger(), nullable=False),
        sa.Column("effective_on", postgresql.JSONB(), nullable=False),
        sa.Column("kinds", postgresql.JSONB(), nullable=False),
        sa.Column("built_on", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("undone_at", sa.DateTime(timezone=True)),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "inspection_corrections",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("visit_id", sa.Uuid(), nullable=False),
        sa.Column("earlier", postgresql.JSON(), nullable=False),
        sa.Column("corrected_by", sa.Text(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("inspection_corrections_visit_id_index", "inspection_corrections", ["visit_id"])
    op.create_table(
        "inspection_photos",
        sa.Column("id", sa.Uuid(), server_default=sa.text("gen_random_uuid()"), nullable=False),
        sa.Column("visit_id", sa.Uuid(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("size_bytes", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.Column("added_by", sa.Text(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("visit_id", "sha256"),
    )
    op.create_table(
        "inspections",
        sa.Column("id", sa.Uuid(), server_default=sa.text("gen_random_uuid()"), nullable=False),
        sa.Column("customer_no", sa.Integer(), nullable=False),
        sa.Column("customer_id", sa.Text(), nullable=False),
        sa.Column("inspected_on", sa.Date(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("ntl_type", sa.Text()),
        sa.Column("finding", sa.Text()),
        sa.Column("utility", sa.Text(), nullable=False),
        sa.Column("utility_source", sa.Text(), nullable=False),
        sa.Column("recovered", sa.Double()),
        sa.Column("inspector", sa.Text()),
        sa.Column("notes", sa.Text()),
        sa.Column("campaign_id", sa.Text()),
        sa.Column("inspection_id", sa.Text()),
        sa.Column("presumed", sa.Boolean()),
        sa.Column("attributes", postgresql.JSONB(), nullable=False),
        sa.Column("import_id", sa.BigInteger(), nullable=False),
        sa.Column(
            "recorded_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.Column("recorded_by", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("inspection_id"),
    )
    op.create_index("inspections_campaign_id_index", "inspections", ["campaign_id"])
    op.create_index("inspections_customer_no_index", "inspections", ["customer_no"])
    op.create_index("inspections_inspected_on_id_index", "inspections", ["inspected_on", "id"])
    op.create_index(
        "inspections_one_a_day",
        "inspections",
        ["customer_no", "utility", "inspected_on"],
        unique=True,
        postgresql_where=sa.text("inspection_id IS NULL"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("request", postgresql.JSON(), nullable=False),
        sa.Column("status", sa.Text(), server_default="queued", nullable=False),
        sa.Column("progress", sa.Double(), server_default="0", nullable=False),
        sa.Column("step", sa.Text()),
        sa.Column("result", postgresql.JSON(none_as_null=True)),
        sa.Column("error", postgresql.JSON(none_as_null=True)),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("attended", sa.Boolean(), nullable=False),
        sa.Column("schedule", sa.Text()),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("jobs_schedule_index", "jobs", ["schedule"])
    op.create_index("jobs_status_index", "jobs", ["status"])
    op.create_table(
        "kept_answers",
        sa.Column("key_id", sa.Integer(), nullable=False),
        sa.Column("name_hash", sa.Text(), nullable=False),
        sa.Column("request_hash", sa.Text(), nullable=False),
        sa.Column("status", sa.Integer(), nullable=False),
        sa.Column("answer", postgresql.JSON()),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("key_id", "name_hash"),
    )
    op.create_index("kept_answers_created_at_index", "kept_answers", ["created_at"])
    op.create_table(
        "mappings",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("toml", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "models",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("utility", sa.Text(), nullable=False),
        sa.Column("card", postgresql.JSON(), nullable=False),
        sa.Column("format_version", sa.Integer(), nullable=False),
        sa.Column("bucket", postgresql.JSON(), nullable=False),
        sa.Column("visits", sa.LargeBinary(), nullable=False),
        sa.Column("reference", postgresql.JSON(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "oracle_rules",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("rule", postgresql.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "prices",
        sa.Column("utility", sa.Text(), nullable=False),
        sa.Column("price", sa.Double(), nullable=False),
        sa.Column("collection_rate", sa.Double(), nullable=False),
        sa.Column("visit_cost", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("utility"),
    )
    op.create_table(
        "reading_segments",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("range_no", sa.Integer(), nullable=False),
        sa.Column("utility", sa.Text(), nullable=False),
        sa.Column("readings", sa.Integer(), nullable=False),
        sa.Column("first_day", sa.Date(), nullable=False),
        sa.Column("last_day", sa.Date(), nullable=False),
        sa.Column("members", sa.LargeBinary(), nullable=False),
        sa.Column("import_ids", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("format_version", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "reading_segments_range_no_utility_index", "reading_segments", ["range_no", "utility"]
    )
    op.create_table(
        "schedules",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("request", postgresql.JSON(), nullable=False),
        sa.Column("cron", sa.Text(), nullable=False),
        sa.Column("time_zone", sa.Text(), nullable=False),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("next_run_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "summaries",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("data_version", sa.BigInteger(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "supplies",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("utility", sa.Text(), nullable=False),
        sa.Column("level", sa.Text(), nullable=False),
        sa.Column("area_id", sa.Text(), nullable=False),
        sa.Column("transformer_id", sa.Text()),
        sa.Column("feeder_id", sa.Text()),
        sa.Column("period_start", sa.Date()),
        sa.Column("period_end", sa.Date(), nullable=False),
        sa.Column("supplied", sa.Double(), nullable=False),
        sa.Column("technical_loss_share", sa.Double()),
        sa.Column("recorded_on", sa.Date()),
        sa.Column("attributes", postgresql.JSONB(), nullable=False),
        sa.Column("import_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "supplies_area_id_level_utility_period_end_index",
        "supplies",
        ["area_id", "level", "utility", "period_end"],
    )
    op.create_table(
        "tips",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("customer_no", sa.Integer(), nullable=False),
        sa.Column("customer_id", sa.Text(), nullable=False),
        sa.Column("utility", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("received_on", sa.Date(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("tips_customer_no_index", "tips", ["customer_no"])
    op.create_table(
        "webhooks",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("events", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "activations",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("utility", sa.Text(), nullable=False),
        sa.Column("model_id", sa.Integer(), nullable=False),
        sa.Column("rolled_back_at", sa.DateTime(timezone=True)),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "campaigns",
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("utility", sa.Text(), nullable=False),
        sa.Column("as_of", sa.Date(), nullable=False),
        sa.Column("model_id", sa.Integer()),
        sa.Column("status", sa.Text(), server_default="draft", nullable=False),
        sa.Column("prices", postgresql.JSON(none_as_null=True)),
        sa.Column("forecast", postgresql.JSON(none_as_null=True)),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("oracle_agreement", sa.Double()),
        sa.Column("request", postgresql.JSON(), nullable=False),
        sa.Column("counts", postgresql.JSON(), nullable=False),
        sa.Column("oracle", postgresql.JSON(), nullable=False),
        sa.Column("notes", postgresql.JSON(), nullable=False),
        sa.Column("unread", sa.LargeBinary(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.Column("approved_by", sa.Text()),
        sa.Column("approved_at", sa.DateTime(timezone=True)),
        sa.Column("closed_by", sa.Text()),
        sa.Column("closed_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "job_files",
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("part", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", "part"),
    )
    op.create_table(
        "model_boosters",
        sa.Column("model_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("model_id", "name"),
    )
    op.create_table(
        "score_runs",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("utility", sa.Text(), nullable=False),
        sa.Column("as_of", sa.Date(), nullable=False),
        sa.Column("model_id", sa.Integer()),
        sa.Column("standing_on", sa.Date()),
        sa.Column("data_version", sa.BigInteger(), nullable=False),
        sa.Column("customers", sa.BigInteger(), nullable=False),
        sa.Column("profiles", sa.LargeBinary()),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "sessions",
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Integer(), nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["key_id"], ["api_keys.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("token_hash"),
    )
    op.create_table(
        "webhook_deliveries",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column(
            "message_id", sa.Uuid(), server_default=sa.text("gen_random_uuid()"), nullable=False
        ),
        sa.Column("webhook_id", sa.Integer(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("data", postgresql.JSONB(), nullable=False),
        sa.Column("status", sa.Text(), server_default="pending", nullable=False),
        sa.Column("attempts", sa.Integer(), server_default="0", nullable=False),
        sa.Column("next_attempt_at", sa.DateTime(timezone=True), server_default=sa.text("now()")),
        sa.Column("last_error", sa.Text()),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
        ),
        sa.ForeignKeyConstraint(["webhook_id"], ["webhooks.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "webhook_deliveries_webhook_id_next_attempt_at_index",
        "webhook_deliveries",
        ["webhook_id", "next_attempt_at"],
    )
    op.create_table(
        "leads",
        sa.Column("campaign_id", sa.Integer(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("customer_no", sa.Integer(), nullable=False),
        sa.Column("customer_id", sa.Text(), nullable=False),
        sa.Column("utility", sa.Text(), nullable=False),
        sa.Column("held", sa.Boolean(), server_default="true", nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("why", sa.Text(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("probability", sa.Double()),
        sa.Column("likely_type", sa.Text()),
        sa.Column("score_mt", sa.Double()),
        sa.Column("score_bm", sa.Double()),
        sa.Column("score_fb", sa.Double()),
        sa.Column("expected_recovery", sa.Double()),
        sa.Column("net_value", sa.Double()),
        sa.Column("reasons", postgresql.JSON(), nullable=False),
        sa.Column("oracle", postgresql.JSON(), nullable=False),
        sa.Column("last_read_on", sa.Date()),
        sa.Column("last_visit", postgresql.JSON(none_as_null=True)),
        sa.Column("customer", postgresql.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["campaign_id"], ["campaigns.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("campaign_id", "rank"),
        sa.UniqueConstraint("customer_no", "campaign_id"),
    )
    op.create_index(
        "leads_one_open",
        "leads",
        ["customer_no", "utility"],
        unique=True,
        postgresql_where=sa.text("held"),
    )
    op.create_table(
        "score_segments",
        sa.Column("run_id", sa.BigInteger(), nullable=False),
        sa.Column("part", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["score_runs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("run_id", "part"),
    )
    op.create_table(
        "lead_states",
        sa.Column("campaign_id", sa.Integer(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("inspector", sa.Text()),
        sa.Column("day", sa.Date()),
        sa.Column("stop", sa.Integer()),
        sa.Column("removed_reason", sa.Text()),
        sa.Column("removed_by", sa.Text()),
        sa.Column("removed_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(
            ["campaign_id", "rank"], ["leads.campaign_id", "leads.rank"], ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("campaign_id", "rank"),
    )
    op.create_index("lead_states_inspector_index", "lead_states", ["inspector"])
