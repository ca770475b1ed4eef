"""Readings gain `bill_id` and `reading_type`, and overlapping rows replace each other.

A custom reading column of either name gets the prefix `original_`. Its values keep their meaning
as an attribute. Cached scores and summaries rest on the earlier rules, and are invalidated.
"""

import io
import re

import polars as pl
import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

RESERVED_NAMES = ("billid", "readingtype")
ATTRIBUTE = "attribute."


def upgrade() -> None:
    connection = op.get_bind()
    query = sa.text("SELECT name FROM attribute_kinds WHERE record = 'readings'")
    names = connection.scalars(query).all()
    renames = {}
    for name in names:
        if re.sub(r"[\W_]+", "", name).casefold() in RESERVED_NAMES:
            renames[name] = f"original_{name}"
            while renames[name] in names:
                renames[name] = f"original_{renames[name]}"
    if renames:
        _rename_attributes(connection, renames)
    op.execute("DELETE FROM summaries")
    op.execute(
        "UPDATE data_changes SET writes = writes + 1 WHERE (record, effective_on) = "
        "(SELECT 'readings', min(effective_on) FROM data_changes WHERE record = 'readings')"
    )


def _rename_attributes(connection: sa.Connection, renames: dict[str, str]) -> None:
    statements = (
        "UPDATE attribute_kinds SET name = :new WHERE record = 'readings' AND name = :old",
        "UPDATE imports SET kinds = jsonb_set("
        "kinds #- ARRAY['readings', CAST(:old AS text)], ARRAY['readings', CAST(:new AS text)], "
        "kinds -> 'readings' -> CAST(:old AS text)) WHERE kinds -> 'readings' ? CAST(:old AS text)",
    )
    for old, new in renames.items():
        for statement in statements:
            connection.execute(sa.text(statement), {"old": old, "new": new})

    columns = {ATTRIBUTE + old: ATTRIBUTE + new for old, new in renames.items()}
    for segment_id in connection.scalars(sa.text("SELECT id FROM reading_segments")).all():
        read = sa.text("SELECT content FROM reading_segments WHERE id = :id")
        rows = pl.read_parquet(connection.execute(read, {"id": segment_id}).scalar_one())
        if columns.keys() & rows.columns:
            content = io.BytesIO()
            rows.rename(columns, strict=False).write_parquet(content, statistics=False)
            write = sa.text("UPDATE reading_segments SET content = :content WHERE id = :id")
            connection.execute(write, {"id": segment_id, "content": content.getvalue()})
