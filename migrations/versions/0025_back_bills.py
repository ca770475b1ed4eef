"""Add the settings of back-bills, and the accepted back-bills."""

import sqlalchemy as sa
from alembic import op

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    op.create_table(
        "back_bill_settings",
        sa.Column("utility", sa.Text, primary_key=True),
        sa.Column("settings", sa.JSON, nullable=False),
    )
    op.create_table(
        "back_bill_acceptances",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("inspection_uuid", sa.Uuid, nullable=False),
        sa.Column("customer_no", sa.Integer, nullable=False, index=True),
        sa.Column("accepted_by", sa.Text, nullable=False),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            nullable=False,
            server_default=sa.func.clock_timestamp(),
        ),
        sa.Column("onset_evidence", sa.Text),
        sa.Column("calculation", sa.JSON, nullable=False),
    )
