"""Whole-record versions, as release 0.1 stored them, after the migration to statements."""

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import text

from app.db.migrations import migrate_schema
from tests.app.harness import AppHarness
from tests.app.records.customers.history import get_values, read_records, subtract_days

RELEASED_ROWS = """
INSERT INTO customer_numbers (customer_id) VALUES ('1'), ('2');
INSERT INTO attribute_kinds (record, name, kind) VALUES
    ('customers', 'floor', 'integer'), ('customers', 'seal', 'text');
INSERT INTO customers (
    customer_no, customer_id, utility, region, tariff, contract_status, attributes,
    valid_from, received_on, import_id
) VALUES
    (1, '1', NULL, 'North', 'home', 'active', '{"seal": null}', NULL, '2024-01-01', 1),
    (2, '2', NULL, 'South', 'home', 'active', '{"seal": "intact"}', NULL, '2024-01-01', 1),
    (1, '1', NULL, NULL, 'shop', 'active', '{"seal": "broken", "floor": "3"}',
        '2024-06-01', '2024-06-01', 2),
    (2, '2', 'gas', NULL, 'heating', NULL, '{}', NULL, '2024-06-01', 3);
SELECT setval('imports_id_seq', 3);
"""


@pytest.fixture
def upgraded_app(create_database, tmp_path):
    with create_database() as database:
        with database.transaction() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "migrations:.")
            command.upgrade(config, "0004")
            connection.execute(text(RELEASED_ROWS))
            migrate_schema(connection)
        yield AppHarness(database, tmp_path)


def test_backdated_change_reaches_a_released_undated_change(upgraded_app):
    rows = "customer_id,contract_status,region,valid_from\n1,ended,West,2024-03-01\n"
    upgraded_app.import_records("customers", rows)
    expected = {"tariff": "shop", "contract_status": "ended", "seal": "broken", "floor": 3}
    assert get_values(upgraded_app) == expected


def test_released_per_utility_record_inherits_no_stored_value(upgraded_app):
    upgraded_app.http.patch("/v1/customers/2", json={"region": "West"}).raise_for_status()
    assert get_values(upgraded_app, "2", utility="gas") == {"tariff": "heating"}
    assert read_records(upgraded_app, [subtract_days(1)], "gas")["region"].to_list() == [None, None]


def test_released_late_column_is_backfilled_but_a_filled_cell_is_not(upgraded_app):
    record = read_records(upgraded_app, [subtract_days(5000)]).row(0, named=True)
    assert (record["attribute.floor"], record["attribute.seal"]) == ("3", None)
