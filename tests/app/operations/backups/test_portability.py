"""Backups and restores by roles without superuser rights, in databases that are shared."""

import subprocess
from contextlib import ExitStack, closing
from uuid import uuid4

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from app.core.settings import Settings
from app.db import migrations
from app.db.database import Database
from app.operations.backups.programs import find_program
from tests.app.harness import AppHarness
from tests.app.release.test_release import RELEASE_DIRECTORY

RELEASE_BACKUP = RELEASE_DIRECTORY / "backup.dump"
# Everything that a restore builds, with the name of Meterhound's schema removed.
DESCRIBE_SCHEMA = """
    SELECT replace(indexdef, quote_ident(current_schema()) || '.', '') FROM pg_indexes
    WHERE schemaname IN (current_schema(), 'procrastinate')
    UNION ALL SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'f'
    UNION ALL SELECT tgname || tgenabled::text FROM pg_trigger WHERE NOT tgisinternal
    ORDER BY 1
"""


def execute_sql(url, statements):
    with psycopg.connect(url) as connection:
        cursor = connection.execute(statements)
        return cursor.fetchall() if cursor.description else None


def run_program(harness, name, *arguments):
    with harness.database.snapshot() as snapshot:
        program = find_program(Settings(), snapshot, name)
    subprocess.run([program, f"--dbname={harness.database.url}", *arguments], check=True)


@pytest.fixture
def create_tenant(create_database, tmp_path):
    """Create an installation whose role owns one schema, and may not write to `public`."""

    def create_harness(name):
        admin_url = stack.enter_context(create_database()).url
        role = f"{name} {uuid4().hex}"
        database_name = conninfo_to_dict(admin_url)["dbname"]
        execute_sql(
            admin_url,
            f"""
            CREATE ROLE "{role}" LOGIN;
            CREATE SCHEMA AUTHORIZATION "{role}";
            GRANT CREATE ON DATABASE {database_name} TO "{role}";
            REVOKE CREATE ON SCHEMA public FROM PUBLIC;
            CREATE EXTENSION pg_stat_statements;
            CREATE TABLE public.erasures AS SELECT 'of another application' AS note;
            GRANT ALL ON public.erasures TO PUBLIC;
            CREATE TABLE "{role}".payroll (id serial);
            INSERT INTO "{role}".payroll DEFAULT VALUES
            """,
        )
        database = stack.enter_context(closing(Database(make_conninfo(admin_url, user=role))))
        tenant = AppHarness(database, tmp_path)
        tenant.admin_url = admin_url
        tenant.role = role
        return tenant

    with ExitStack() as stack:
        yield create_harness


def test_backup_moves_between_roles_and_schemas(create_tenant, tmp_path):
    source = create_tenant("Billing's.*")
    target = create_tenant("fraud")
    name = "Zoë\\t\\.\tCOPY public.tips (id) FROM stdin;"
    source.import_records("customers", [{"customer_id": "007", "name": name}])
    source.http.post("/v1/scores").raise_for_status()
    execute_sql(source.database.url, "CREATE TABLE my_notes AS SELECT 1 AS id")
    source.run_command("backup", out=(backup := tmp_path / "backup"))

    result = target.run_command("restore", backup)
    assert result["skipped_relations"] == [f"{source.role}.my_notes"]
    assert execute_sql(target.database.url, DESCRIBE_SCHEMA) == execute_sql(
        source.database.url, DESCRIBE_SCHEMA
    )
    assert target.count_rows("procrastinate.procrastinate_events") == 1
    assert target.http.get("/v1/customers/007").json()["name"] == name
    assert target.import_records("customers", "customer_id\n008")["import_id"] == 2
    assert target.http.post("/v1/scores").status_code == 202
    assert execute_sql(target.admin_url, f'TABLE "{target.role}".payroll') == [(1,)]


def test_release_backup_with_custom_schema_and_extension_restores(
    unmigrated_app, create_tenant, tmp_path
):
    run_program(unmigrated_app, "pg_restore", RELEASE_BACKUP)
    execute_sql(
        unmigrated_app.database.url,
        """
        UPDATE customers SET name = 'Zoë';
        ALTER SCHEMA public RENAME TO billing;
        CREATE SCHEMA public;
        CREATE EXTENSION pg_stat_statements;
        CREATE TABLE public.alembic_version AS SELECT 'other' AS version_num
        """,
    )
    # The release dumped the whole database, in that database's encoding.
    backup = tmp_path / "backup"
    run_program(
        unmigrated_app, "pg_dump", "--format=custom", "--encoding=LATIN1", f"--file={backup}"
    )

    target = create_tenant("fraud")
    assert target.run_command("restore", backup)["skipped_relations"] == ["public.alembic_version"]
    assert (
        target.count_rows("customers WHERE name = 'Zoë'")
        == unmigrated_app.count_rows("billing.customers")
        > 0
    )
    assert target.count_rows("public.erasures") == 1
    assert target.import_records("customers", "customer_id\nnew")["accepted"] == 1


def test_failed_migration_rolls_back_the_restore(empty_app, monkeypatch):
    migrate_schema = migrations.migrate_schema

    def fail_on_release_data(connection, *target_revision):
        if not target_revision and migrations.get_current_revision(connection) == "0004":
            connection.exec_driver_sql("SELECT 1 / 0")
        migrate_schema(connection, *target_revision)

    initial_schema = execute_sql(empty_app.database.url, DESCRIBE_SCHEMA)
    monkeypatch.setattr(migrations, "migrate_schema", fail_on_release_data)
    message = empty_app.run_failing_command("restore", RELEASE_BACKUP)
    assert message == "Nothing was restored. Postgres reported: division by zero."
    assert execute_sql(empty_app.database.url, DESCRIBE_SCHEMA) == initial_schema
    assert empty_app.run_command("keys", "list") == []


def test_incomplete_or_later_backup_is_refused(empty_app, unmigrated_app, tmp_path):
    backup = tmp_path / "backup"
    for option, expected in (
        ("--exclude-table-data=tips", "no data for the tables tips"),
        ("--schema-only", "not a backup of Meterhound"),
    ):
        run_program(empty_app, "pg_dump", "--format=custom", option, f"--file={backup}")
        assert expected in unmigrated_app.run_failing_command("restore", backup)
    execute_sql(empty_app.database.url, "UPDATE alembic_version SET version_num = '9999'")
    empty_app.run_command("backup", out=backup)
    assert "later version" in unmigrated_app.run_failing_command("restore", backup)
    assert unmigrated_app.count_rows("pg_stat_user_tables") == 0


def test_restore_leaves_an_installation_in_another_schema_intact(empty_app):
    execute_sql(empty_app.database.url, "ALTER SCHEMA public RENAME TO other; CREATE SCHEMA public")
    assert "another role or search_path" in empty_app.run_failing_command("restore", RELEASE_BACKUP)
    assert empty_app.count_rows("procrastinate.procrastinate_jobs") == 0
