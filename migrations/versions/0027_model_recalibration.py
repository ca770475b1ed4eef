"""Add each model's recalibration."""

import sqlalchemy as sa
from alembic import op

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    op.add_column("models", sa.Column("recalibration", sa.JSON))
