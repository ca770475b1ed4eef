"""Parquet is compressed already, and Postgres would be slow to try again."""

from alembic import op

revision = "0004"
down_revision = "0003"

COLUMNS = {
    "reading_segments": "content",
    "score_segments": "content",
    "score_runs": "profiles",
    "summaries": "content",
}


def upgrade() -> None:
    for table, column in COLUMNS.items():
        op.execute(f"ALTER TABLE {table} ALTER {column} SET STORAGE EXTERNAL")
