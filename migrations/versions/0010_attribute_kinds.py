"""An attribute may have several rows in `attribute_kinds`, of which the widest kind counts.

Concurrent writers could narrow or remove a kind, or store one attribute under two spellings. Each
import recorded its own kinds, so these are added again. Spellings are merged into the first.
"""

import io
import re

import polars as pl
import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

ATTRIBUTE = "attribute."
JSON_TABLES = {
    "customers": ["customers"],
    "events": ["events"],
    "inspections": ["inspections", "inspection_versions"],
    "supplies": ["supplies"],
}
RESTORE_KINDS = """
INSERT INTO attribute_kinds (record, name, kind)
SELECT record.key, attribute.key, attribute.value
FROM (SELECT DISTINCT kinds FROM imports WHERE undone_at IS NULL) AS standing,
    jsonb_each(standing.kinds) AS record, jsonb_each_text(record.value) AS attribute
EXCEPT SELECT record, name, kind FROM attribute_kinds
ORDER BY 1, 2, 3
"""
RENAME_KIND = "UPDATE attribute_kinds SET name = :new WHERE record = :record AND name = :old"
# An import has one spelling of each name.
RENAME_IMPORT_KIND = """
UPDATE imports SET kinds = jsonb_set(
    kinds #- ARRAY[:record, :old], ARRAY[:record, :new], kinds #> ARRAY[:record, :old]
) WHERE kinds #> ARRAY[:record, :old] IS NOT NULL
"""
RENAME_AREA_VALUES = "UPDATE area_values SET name = :new WHERE name = :old"
RENAME_JSON_KEY = """
UPDATE {table} SET attributes = attributes - :old
    || jsonb_build_object(:new, coalesce(attributes ->> :old, attributes ->> :new))
WHERE attributes ? :old
"""
RENAME_STATEMENT = """
UPDATE customers
SET {column} = {column} - ('attribute.' || :old) || to_jsonb('attribute.' || :new)
WHERE {column} ? ('attribute.' || :old)
"""


def upgrade() -> None:
    op.drop_constraint("attribute_kinds_pkey", "attribute_kinds")
    op.create_primary_key("attribute_kinds_pkey", "attribute_kinds", ["record", "position"])
    op.execute(RESTORE_KINDS)
    connection = op.get_bind()
    query = "SELECT record, name FROM attribute_kinds GROUP BY 1, 2 ORDER BY min(position)"
    first_spellings: dict[tuple[str, str], str] = {}
    for record, name in connection.execute(sa.text(query)).all():
        plain_name = re.sub(r"[\W_]+", "", name).casefold() or name
        if (first := first_spellings.setdefault((record, plain_name), name)) != name:
            _merge_attribute(connection, record, name, first)


def _merge_attribute(connection: sa.Connection, record: str, old: str, new: str) -> None:
    statements = [RENAME_KIND, RENAME_IMPORT_KIND]
    statements += [RENAME_JSON_KEY.format(table=table) for table in JSON_TABLES.get(record, [])]
    if record == "customers":
        statements += [RENAME_STATEMENT.format(column=f"{c}_columns") for c in ("stated", "empty")]
    elif record == "areas":
        statements.append(RENAME_AREA_VALUES)
    elif record == "readings":
        _merge_segment_columns(connection, ATTRIBUTE + old, ATTRIBUTE + new)
    for statement in statements:
        typed = re.sub(r":(record|old|new)\b", r"CAST(\g<0> AS text)", statement)
        connection.execute(sa.text(typed), {"record": record, "old": old, "new": new})


def _merge_segment_columns(connection: sa.Connection, old: str, new: str) -> None:
    read = sa.text("SELECT content FROM reading_segments WHERE id = :id")
    write = sa.text("UPDATE reading_segments SET content = :content WHERE id = :id")
    for segment_id in connection.scalars(sa.text("SELECT id FROM reading_segments")).all():
        rows = pl.read_parquet(connection.execute(read, {"id": segment_id}).scalar_one())
        if old in rows.columns:
            merged = pl.coalesce(name for name in (old, new) if name in rows.columns).alias(new)
            content = io.BytesIO()
            rows.with_columns(merged).drop(old).write_parquet(content, statistics=False)
            connection.execute(write, {"id": segment_id, "content": content.getvalue()})
