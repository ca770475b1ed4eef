"""The table of photos also holds PDF attachments, and records who removed a file."""

import sqlalchemy as sa
from alembic import op

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    op.add_column("inspection_photos", sa.Column("removed_by", sa.Text))
    op.add_column("inspection_photos", sa.Column("file_name", sa.Text))
