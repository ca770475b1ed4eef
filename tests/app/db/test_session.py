"""An external Postgres whose defaults differ from the embedded server's."""

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import text

from app.db.database import Database
from tests.app.harness import AppHarness, wait_until

DATABASE_DEFAULTS = {
    "DateStyle": "SQL, MDY",
    "default_transaction_isolation": "repeatable read",
    "extra_float_digits": "0",
    "idle_in_transaction_session_timeout": "1ms",
    "statement_timeout": "1min",
    "synchronous_commit": "off",
    "standard_conforming_strings": "off",
}


def execute_as_owner(database, *statements):
    with psycopg.connect(database.url, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


@pytest.fixture
def overridden_app(empty_app):
    name = conninfo_to_dict(empty_app.database.url)["dbname"]
    statements = (f"ALTER DATABASE {name} SET {k} = '{v}'" for k, v in DATABASE_DEFAULTS.items())
    execute_as_owner(empty_app.database, *statements)
    empty_app.database.close()
    return empty_app


def test_records_round_trip_with_overridden_defaults(overridden_app):
    customers = "customer_id,contract_start,latitude\na\\b,2020-03-04,0.30000000000000004"
    overridden_app.import_records("customers", customers)
    assert overridden_app.import_records("customers", customers + "\n2,,")["unchanged"] == 1
    exported = overridden_app.export_table("export", "customers")
    assert [str(exported[name][0]) for name in ("customer_id", "contract_start", "latitude")] == [
        "a\\b",
        "2020-03-04",
        "0.30000000000000004",
    ]


def test_sessions_are_durable_and_have_no_timeout(overridden_app):
    with overridden_app.database.transaction() as connection:
        assert connection.scalar(text("SHOW statement_timeout")) == "0"
        assert connection.scalar(text("SHOW synchronous_commit")) == "on"
    with overridden_app.database.snapshot():
        pass
    with overridden_app.database.transaction() as connection:
        assert connection.scalar(text("SHOW transaction_isolation")) == "read committed"


def test_worker_runs_jobs_with_overridden_defaults(overridden_app):
    file = ("a.csv", b"customer_id\n1\n")
    job = overridden_app.http.post("/v1/imports/customers", files={"file": file}).json()
    with overridden_app.start_process("worker"):
        assert wait_until(lambda: overridden_app.http.get(f"/v1/jobs/{job['id']}").json()["result"])


def test_other_server_encoding_is_rejected_at_startup(migrated_database, tmp_path):
    url = make_conninfo(migrated_database.url, dbname="postgres")
    execute_as_owner(Database(url), "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    harness = AppHarness(Database(make_conninfo(url, dbname="latin")), tmp_path)
    assert "encoding is LATIN1" in harness.run_failing_command("migrate")


def test_privilege_error_lists_sufficient_grants(create_database, tmp_path):
    with create_database() as database:
        execute_as_owner(
            database, "CREATE ROLE limited LOGIN", "REVOKE ALL ON SCHEMA public FROM PUBLIC"
        )
        harness = AppHarness(Database(make_conninfo(database.url, user="limited")), tmp_path)
        _, _, grants = harness.run_failing_command("migrate").partition("run: ")
        execute_as_owner(database, grants)
        assert harness.import_records("customers", "customer_id\n1")["accepted"] == 1


def test_migration_ignores_version_table_of_another_application(create_database, tmp_path):
    with create_database() as database:
        execute_as_owner(
            database,
            "CREATE TABLE public.alembic_version AS SELECT 'other' AS version_num",
            "CREATE SCHEMA AUTHORIZATION CURRENT_USER",
        )
        harness = AppHarness(database, tmp_path)
        assert harness.import_records("customers", "customer_id\n1")["accepted"] == 1
        assert harness.count_rows("public.alembic_version WHERE version_num = 'other'") == 1
