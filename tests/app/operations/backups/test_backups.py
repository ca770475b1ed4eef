"""Writing and restoring backups."""

import subprocess
from contextlib import closing

import pytest
from alembic import command
from alembic.config import Config
from psycopg.conninfo import make_conninfo
from sqlalchemy import insert, text

from app.db import migrations
from app.db.database import Database
from app.records.customers.tables import customers
from tests.app.harness import AppHarness, wait_until


def test_restore_preserves_scores_records_and_queued_jobs(trained_app, unmigrated_app, tmp_path):
    file = ("a.csv", b"customer_id\nnewcomer\n")
    queued_job = trained_app.http.post("/v1/imports/customers", files={"file": file}).json()
    trained_app.run_command("backup", out=(backup := tmp_path / "my backup"))
    assert backup.stat().st_mode & 0o077 == 0
    unmigrated_app.run_command("restore", backup, keep_keys=True)
    for harness, action in (
        (trained_app, "meterhound backup"),
        (unmigrated_app, "meterhound restore"),
    ):
        assert len(harness.run_command("audit", action=action)["items"]) == 1

    assert unmigrated_app.export_table("score").equals(trained_app.export_table("score"))
    for record in ("customers", "readings", "inspections"):
        assert unmigrated_app.export_table("export", record).equals(
            trained_app.export_table("export", record)
        )
    with unmigrated_app.start_process("worker"):
        path = f"/v1/jobs/{queued_job['id']}"
        headers = trained_app.http.headers
        job = wait_until(lambda: unmigrated_app.http.get(path, headers=headers).json()["result"])
    assert job["accepted"] == 1


def test_restore_requires_empty_database(empty_app, unmigrated_app, tmp_path):
    unmigrated_app.import_records("customers", "customer_id\n007")
    unmigrated_app.run_command("backup", out=(backup := tmp_path / "backup"))
    empty_app.run_command("restore", backup)
    empty_app.import_records("customers", "customer_id\n008")
    assert "holds data" in empty_app.run_failing_command("restore", backup)
    assert empty_app.export_table("export", "customers")["customer_id"].to_list() == ["007", "008"]


def test_corrupt_backup_restores_nothing(empty_app, unmigrated_app, tmp_path):
    empty_app.import_records("customers", "customer_id\n007")
    empty_app.run_command("backup", out=(backup := tmp_path / "backup"))
    archive = backup.read_bytes()
    for content in (b"no backup", archive[:-200]):
        backup.write_bytes(content)
        assert "pg_restore: error" in unmigrated_app.run_failing_command("restore", backup)
        assert unmigrated_app.count_rows("pg_stat_user_tables") == 0


def test_failed_backup_preserves_existing_file(empty_app, unmigrated_app, tmp_path):
    (backup := tmp_path / "backup").write_text("last night's")
    assert "nothing to back up" in unmigrated_app.run_failing_command("backup", out=backup)
    empty_app.environment["METERHOUND_POSTGRES_BIN"] = str(tmp_path)
    assert "needs pg_dump and pg_restore of Postgres" in empty_app.run_failing_command(
        "backup", out=backup
    )
    assert [path.read_text() for path in tmp_path.glob("*backup*")] == ["last night's"]


def test_backup_passes_password_by_environment(empty_app, tmp_path, monkeypatch):
    calls = []
    run = subprocess.run

    def record_call(command, **options):
        calls.append((str(command), options.get("env", {}).get("PGPASSWORD")))
        return run(command, **options)

    monkeypatch.setattr(subprocess, "run", record_call)
    with closing(Database(make_conninfo(empty_app.database.url, password="s3 'cret"))) as database:
        AppHarness(database, tmp_path).run_command("backup", out=tmp_path / "backup")
    assert calls[-1][1] == "s3 'cret"
    assert not [command for command, _ in calls if "cret" in command]


@pytest.mark.parametrize("method", ["migrate", "restore"])
def test_first_revision_data_survives_all_migrations(method, unmigrated_app, empty_app, tmp_path):
    with unmigrated_app.database.transaction() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(migrations.MIGRATIONS_DIRECTORY))
        command.upgrade(config, "0001")
        connection.execute(text("INSERT INTO customer_numbers (customer_id) VALUES ('007')"))
        row = {"customer_no": 1, "customer_id": "007", "name": "Kept", "attributes": {}}
        connection.execute(insert(customers).values(**row, received_on=text("now()"), import_id=0))
    assert "meterhound migrate" in unmigrated_app.run_failing_command("keys", "list")
    if method == "migrate":
        assert (
            unmigrated_app.run_command("migrate")
            == unmigrated_app.run_command("migrate")
            == {"revision": migrations.get_head_revision()}
        )
    else:
        unmigrated_app.run_command("backup", out=tmp_path / "backup")
        empty_app.run_command("restore", tmp_path / "backup")
    http = (unmigrated_app if method == "migrate" else empty_app).http
    assert http.get("/v1/customers/007").json()["name"] == "Kept"
    assert http.get("/v1/oracle/rules").json()
    assert http.post("/v1/models").status_code == 202
