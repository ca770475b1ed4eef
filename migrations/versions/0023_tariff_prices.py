"""Add prices by tariff."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    op.add_column("prices", sa.Column("tariff_prices", JSONB, nullable=False, server_default="{}"))
