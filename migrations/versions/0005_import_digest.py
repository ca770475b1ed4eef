"""Record a digest of each delivery, so that a repeated one is recognised."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("imports", sa.Column("digest", sa.Text))
    op.create_index(
        "imports_digest_index", "imports", ["digest"], postgresql_where="digest IS NOT NULL"
    )
