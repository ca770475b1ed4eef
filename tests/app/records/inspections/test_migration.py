"""Custom columns that have the names of later standard ones, as release 0.1 stored them."""

import json

from alembic import command
from alembic.config import Config
from sqlalchemy import text

from app.db.migrations import migrate_schema
from tests.app.harness import AppHarness

KINDS = {"Review Status": "text", "Meter ID": "text", "meter_index": "integer"}
KINDS |= {"site_latitude": "text"}
VALUES = {"Review Status": "pending", "Meter ID": "007", "meter_index": "12", "site_latitude": "N"}
KINDS |= {"Billed amount": "number", "collected_amount": "integer", "case_status": "text"}
VALUES |= {"Billed amount": "12.5", "collected_amount": "-3", "case_status": "Written off"}
RELEASED_ROWS = f"""
INSERT INTO customer_numbers (customer_id) VALUES ('1');
INSERT INTO attribute_kinds (record, name, kind)
SELECT 'inspections', key, value FROM json_each_text('{json.dumps(KINDS)}');
INSERT INTO imports (record, accepted, replaced, unchanged, rejected, effective_on, kinds, built_on)
VALUES ('inspections', 1, 0, 0, 0, '{{}}', '{json.dumps({"inspections": KINDS})}', '{{}}');
INSERT INTO inspections (
    customer_no, customer_id, inspected_on, outcome, utility, utility_source, inspection_id,
    attributes, import_id
) VALUES (1, '1', '2024-03-14', 'ntl', 'gas', 'stated', 'V1', '{json.dumps(VALUES)}', 1);
"""


def test_custom_columns_are_renamed_or_moved(create_database, tmp_path):
    with create_database() as database:
        with database.transaction() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "migrations:.")
            command.upgrade(config, "0004")
            connection.execute(text(RELEASED_ROWS))
            migrate_schema(connection)
        upgraded_app = AppHarness(database, tmp_path)
        # An undo rebuilds the attribute types from those that the imports recorded.
        upgraded_app.run_command(
            "imports", "undo", upgraded_app.run_command("inspections", "void", "V1")["import_id"]
        )
        exported = upgraded_app.export_table("export", "inspections")
    statuses = exported.select("review_status", "original_Review Status")
    assert statuses.rows() == [("accepted", "pending")]
    site = exported.select("meter_id", "meter_index", "site_latitude", "original_site_latitude")
    assert site.rows() == [("007", 12, None, "N")]
    case = exported.select("billed_amount", "collected_amount", "original_collected_amount")
    assert case.rows() == [(12.5, None, -3)]
    assert exported["case_status"].to_list() == ["written_off"]
    assert "Meter ID" not in exported.columns
