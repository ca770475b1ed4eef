"""Inspections gain the billed and the collected amount, and the status of their case.

The values of a custom column with one of these names move to the new column, if all of them are
valid there. Otherwise the custom column gets the prefix `original_`. The change log omits an update
that changes only the new columns, since no score depends on them.
"""

import re

import sqlalchemy as sa
from alembic import op

revision = "0024"
down_revision = "0023"

TABLES = ("inspections", "inspection_versions", "inspection_submissions")
COLUMN_TYPES = {
    "billed_amount": "double precision",
    "collected_amount": "double precision",
    "case_status": "text",
}
OLD, NEW = "CAST(:old AS text)", "CAST(:new AS text)"
HAS_ATTRIBUTE = f"WHERE attributes ? {OLD}"
AMOUNT = f"CAST(attributes ->> {OLD} AS double precision)"
STATUS = f"translate(lower(attributes ->> {OLD}), ' -', '__')"
RENAME_ATTRIBUTE = (
    "UPDATE attribute_kinds SET name = :new WHERE record = 'inspections' AND name = :old",
    f"UPDATE imports SET kinds = jsonb_set(kinds #- ARRAY['inspections', {OLD}], "
    f"ARRAY['inspections', {NEW}], kinds -> 'inspections' -> {OLD}) "
    f"WHERE kinds -> 'inspections' ? {OLD}",
    *(
        f"UPDATE {table} SET attributes = (attributes - {OLD}) "
        f"|| jsonb_build_object({NEW}, attributes -> {OLD}) {HAS_ATTRIBUTE}"
        for table in TABLES
    ),
)
DELETE_ATTRIBUTE_TYPE = (
    "DELETE FROM attribute_kinds WHERE record = 'inspections' AND name = :old",
    f"UPDATE imports SET kinds = kinds #- ARRAY['inspections', {OLD}] "
    f"WHERE kinds -> 'inspections' ? {OLD}",
)
LOGGED_COLUMNS = """
    id, customer_no, customer_id, inspected_on, outcome, ntl_type, finding, utility, utility_source,
    recovered, inspector, notes, campaign_id, inspection_id, presumed, meter_id, meter_index,
    site_address, site_latitude, site_longitude, attributes, recorded_at, recorded_by
"""
# A row that is equal before and after forms a group of two. A join could not be used: its plan is
# cached from the first statement, whatever the size of later ones.
LOG_UPDATES = f"""
CREATE OR REPLACE FUNCTION log_inspection_updates() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO change_log (record, range_no, members, row_count)
    SELECT 'inspections', customer_no >> 10, bit_or(B'1'::bit(1024) >> (customer_no & 1023)),
        (count(*) + 1) / 2
    FROM (
        SELECT customer_no
        FROM (
            SELECT {LOGGED_COLUMNS} FROM written UNION ALL SELECT {LOGGED_COLUMNS} FROM replaced
        ) AS both_versions
        GROUP BY {LOGGED_COLUMNS} HAVING count(*) = 1
    ) AS changed
    GROUP BY 2;
    RETURN NULL;
END
$$;
DROP TRIGGER log_update ON inspections;
CREATE TRIGGER log_update AFTER UPDATE ON inspections
REFERENCING NEW TABLE AS written OLD TABLE AS replaced
FOR EACH STATEMENT EXECUTE FUNCTION log_inspection_updates()
"""


def upgrade() -> None:
    additions = ", ".join(f"ADD {name} {sql_type}" for name, sql_type in COLUMN_TYPES.items())
    for table in TABLES:
        op.execute(f"ALTER TABLE {table} {additions}")
    op.execute(LOG_UPDATES)

    connection = op.get_bind()
    query = sa.text("SELECT name, kind FROM attribute_kinds WHERE record = 'inspections'")
    attributes = connection.execute(query).all()
    used_names = {_normalize_name(name) for name, _ in attributes}
    columns = {_normalize_name(name): name for name in COLUMN_TYPES}
    filled_columns = set()
    for old, kind in attributes:
        if not (column := columns.get(_normalize_name(old))):
            continue
        new = f"original_{old}"
        while _normalize_name(new) in used_names:
            new = f"original_{new}"
        used_names.add(_normalize_name(new))
        statements: tuple[str, ...] = RENAME_ATTRIBUTE
        # Release 0.1 could store two spellings of one name.
        if column not in filled_columns and _fits_column(connection, old, kind, column):
            filled_columns.add(column)
            statements = (*_build_move_statements(column), *DELETE_ATTRIBUTE_TYPE)
        for statement in statements:
            connection.execute(sa.text(statement), {"old": old, "new": new})


def _fits_column(connection: sa.Connection, attribute: str, kind: str, column: str) -> bool:
    if column == "case_status":
        is_invalid = f"{STATUS} NOT IN ('open', 'billed', 'disputed', 'paid', 'written_off')"
    elif kind in ("integer", "number"):
        is_invalid = f"{AMOUNT} NOT BETWEEN 0 AND 1e15"
    else:
        return False
    queries = (f"SELECT EXISTS (SELECT FROM {table} WHERE {is_invalid})" for table in TABLES)
    return not any(connection.scalar(sa.text(query), {"old": attribute}) for query in queries)


def _build_move_statements(column: str) -> list[str]:
    value = STATUS if column == "case_status" else AMOUNT
    return [
        f"UPDATE {table} SET {column} = {value}, attributes = attributes - {OLD} {HAS_ATTRIBUTE}"
        for table in TABLES
    ]


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()
