"""Replay of the erasure log after a restore."""

import json

import pytest

from app.operations.backups import service
from tests.app.operations.backups.test_portability import RELEASE_BACKUP
from tests.app.operations.helpers import (
    erase_and_reimport,
    list_exemptions,
    search_database,
    upload_rows,
)


@pytest.fixture
def backup_path(tmp_path):
    return tmp_path / "backup"


@pytest.fixture
def log_path(tmp_path):
    return tmp_path / "erasures.json"


def list_customers(harness):
    return sorted(harness.export_table("export", "customers")["customer_id"])


def test_restore_replays_erasures_made_after_the_backup(
    empty_app, unmigrated_app, backup_path, log_path
):
    empty_app.import_records("customers", "customer_id\nC-early\nC-kept")
    empty_app.run_command("backup", out=backup_path)
    empty_app.import_records("customers", "customer_id\nC-late")
    empty_app.run_command("do-not-visit", "add", "C-early", "C-late", reason="Threats")
    for customer_id in ("C-early", "C-late"):
        empty_app.run_command("customer", "erase", customer_id, yes=True)
    assert empty_app.run_command("customer", "export-erasures", out=log_path)["entry_count"] == 2
    assert "C-" not in log_path.read_text()
    assert log_path.stat().st_mode & 0o077 == 0

    assert (
        unmigrated_app.run_command("restore", backup_path, erasure_log=log_path)[
            "erased_customer_count"
        ]
        == 1
    )
    assert list_customers(unmigrated_app) == ["C-kept"]
    unmigrated_app.import_records("customers", "customer_id\nC-early\nC-late")
    assert list_exemptions(unmigrated_app) == {"C-early": None, "C-late": None}
    # The entries have been applied, so the customers who were sent again stay.
    assert (
        unmigrated_app.run_command("customer", "replay-erasures", log_path)["customer_count"] == 0
    )


def test_replay_skips_customer_reimported_before_backup(
    empty_app, unmigrated_app, backup_path, log_path
):
    empty_app.import_records("customers", "customer_id\nonce\ntwice")
    erase_and_reimport(empty_app, "once", "twice")
    empty_app.run_command("backup", out=backup_path)
    empty_app.run_command("customer", "erase", "twice", yes=True)
    empty_app.run_command("customer", "export-erasures", out=log_path)
    unmigrated_app.run_command("restore", backup_path, erasure_log=log_path)
    assert list_customers(unmigrated_app) == ["once"]


def test_replay_runs_after_pending_uploads(empty_app, unmigrated_app, backup_path, log_path):
    pending_upload = upload_rows(
        empty_app, "customers", "late.csv", {"customer_id": ["C-erased", "C-kept"]}
    )
    empty_app.run_command("backup", out=backup_path)
    empty_app.run_job(pending_upload)
    empty_app.run_command("customer", "erase", "C-erased", yes=True)
    empty_app.run_command("customer", "export-erasures", out=log_path)

    assert (
        unmigrated_app.run_command("restore", backup_path, erasure_log=log_path)[
            "erased_customer_count"
        ]
        == 1
    )
    assert list_customers(unmigrated_app) == ["C-kept"]
    assert not any(search_database(unmigrated_app, -1, "C-erased").values())


def test_log_replays_on_a_release_backup_with_another_hash_key(empty_app, unmigrated_app, log_path):
    listed_id = "C0000006"
    other_id = "C0000007"
    empty_app.import_records("customers", f"customer_id\n{listed_id}")
    empty_app.run_command("customer", "erase", listed_id, yes=True)
    empty_app.run_command("customer", "export-erasures", out=log_path)

    assert "replay-erasures" in unmigrated_app.invoke_command("restore", RELEASE_BACKUP).stdout
    unmigrated_app.run_command("do-not-visit", "add", other_id, reason="Threats")
    unmigrated_app.run_command("customer", "erase", other_id, yes=True)
    assert (
        unmigrated_app.run_command("customer", "replay-erasures", log_path)["customer_count"] == 1
    )
    assert unmigrated_app.count_rows("(SELECT DISTINCT hash_key FROM erasures) AS keys") == 2
    assert listed_id not in list_customers(unmigrated_app)
    unmigrated_app.import_records("customers", f"customer_id\n{listed_id}\n{other_id}")
    assert list_exemptions(unmigrated_app) == {listed_id: None, other_id: None}


def test_invalid_log_or_failed_replay_restores_nothing(
    empty_app, unmigrated_app, backup_path, log_path, monkeypatch
):
    empty_app.run_command("backup", out=backup_path)
    for content in ("customer_id\n007", json.dumps({"erasure_log_version": 1, "entries": [{}]})):
        log_path.write_text(content)
        assert "export-erasures" in unmigrated_app.run_failing_command(
            "restore", backup_path, erasure_log=log_path
        )
    empty_app.run_command("customer", "export-erasures", out=log_path)
    monkeypatch.setattr(
        service, "replay_entries", lambda connection, _: connection.exec_driver_sql("SELECT 1 / 0")
    )
    assert "Nothing was restored" in unmigrated_app.run_failing_command(
        "restore", backup_path, erasure_log=log_path
    )
    assert unmigrated_app.count_rows("pg_stat_user_tables") == 0
