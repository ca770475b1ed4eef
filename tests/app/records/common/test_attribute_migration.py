"""The migration repairs the attribute types and spellings that release 0.1 could corrupt."""

from datetime import date

import polars as pl
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import text

from app.db.dataframes import encode_parquet
from app.db.migrations import migrate_schema
from tests.app.harness import AppHarness

CORRUPT_ROWS = """
INSERT INTO customer_numbers (customer_id) VALUES ('1'), ('2');
INSERT INTO attribute_kinds (record, name, kind) VALUES
    ('customers', 'floor', 'integer'), ('customers', 'rooms', 'integer'),
    ('customers', 'Seal', 'text'), ('customers', 'seal', 'boolean'),
    ('readings', 'Peak kW', 'integer'), ('readings', 'peak_kw', 'number');
INSERT INTO imports (
    record, accepted, replaced, unchanged, rejected, effective_on, built_on, kinds, undone_at
)
SELECT 'all', 1, 0, 0, 0, '{}', '{}', kinds::jsonb, undone_at FROM (VALUES
    ('{"customers": {"floor": "text", "Seal": "text", "dog": "boolean"}}', NULL),
    ('{"customers": {"floor": "integer", "seal": "boolean", "rooms": "integer"}}', NULL),
    ('{"customers": {"rooms": "text"}}', now())
) AS entries (kinds, undone_at);
INSERT INTO customers (customer_no, customer_id, attributes, valid_from, received_on, import_id)
VALUES
    (1, '1', '{"floor": "ground", "Seal": "intact", "dog": "true"}', NULL, '2024-01-01', 1),
    (2, '2', '{"Seal": "intact"}', NULL, '2024-01-01', 1),
    (2, '2', '{"floor": "3", "seal": "false", "rooms": "4"}', '2024-06-01', '2024-06-01', 2);
"""
INSERT_SEGMENT = """
INSERT INTO reading_segments (
    utility, range_no, readings, first_day, last_day, members, import_ids, format_version, content
) VALUES ('electricity', 0, 2, '2024-01-31', '2024-01-31', '', '{1, 2}', 1, :content)
"""
READINGS = pl.DataFrame(
    {
        "customer_no": pl.Series([1, 2], dtype=pl.Int32),
        "period_start": date(2024, 1, 1),
        "period_end": date(2024, 1, 31),
        "consumption": 10.0,
        "import_id": pl.Series([1, 2]),
        "attribute.Peak kW": ["2", None],
        "attribute.peak_kw": [None, "2.5"],
    }
)


@pytest.fixture(scope="module")
def repaired_app(create_database, tmp_path_factory):
    with create_database() as database:
        with database.transaction() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "migrations:.")
            command.upgrade(config, "0004")
            connection.execute(text(CORRUPT_ROWS))
            connection.execute(text(INSERT_SEGMENT), {"content": encode_parquet(READINGS)})
            migrate_schema(connection)
        yield AppHarness(database, tmp_path_factory.mktemp("repaired"))


def test_migration_restores_attribute_types_from_imports_not_undone(repaired_app):
    assert repaired_app.http.get("/v1/customers/1").json()["floor"] == "ground"
    exported = repaired_app.export_table("export", "customers").select("floor", "dog", "rooms")
    assert exported.rows() == [("ground", True, None), ("3", None, 4)]


def test_migration_merges_two_spellings_into_the_first(repaired_app):
    # A backdated version makes the later one resolve again from its statements.
    repaired_app.import_records("customers", "customer_id,SEAL,valid_from\n2,broken,2024-03-01\n")
    customers = repaired_app.export_table("export", "customers")
    assert customers.select("^[Ss]eal$").to_dict(as_series=False) == {"Seal": ["intact", "false"]}
    readings = repaired_app.export_table("export", "readings")
    assert readings.select("^[Pp]eak.*$").to_dict(as_series=False) == {"Peak kW": [2.0, 2.5]}
