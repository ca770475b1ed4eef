"""Connecting through PgBouncer."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from app.db.database import Database
from tests.app.harness import AppHarness, wait_until

PGBOUNCER = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed")


@contextmanager
def connect_through_pgbouncer(harness, pool_mode, *settings):
    """Yield a harness connected through PgBouncer, which listens on a private Unix socket."""
    target = conninfo_to_dict(harness.database.url)
    owner = Path(target["host"]).stat()
    with tempfile.TemporaryDirectory() as directory:
        os.chown(directory, owner.st_uid, owner.st_gid)
        configuration = Path(directory, "pgbouncer.ini")
        lines = ["[databases]", f"* = host={target['host']} user={target['user']}", "[pgbouncer]"]
        lines += [f"unix_socket_dir = {directory}", "auth_type = any", f"pool_mode = {pool_mode}"]
        configuration.write_text("\n".join([*lines, *settings, ""]))
        user = owner.st_uid if os.geteuid() == 0 else None
        with subprocess.Popen([PGBOUNCER, "--quiet", configuration], user=user) as process:
            try:
                wait_until(Path(directory, ".s.PGSQL.6432").exists)
                url = make_conninfo(harness.database.url, host=directory, port=6432)
                with closing(Database(url)) as database:
                    yield AppHarness(database, harness.directory)
            finally:
                process.terminate()


def test_worker_and_backup_work_with_session_pooling(empty_app):
    with connect_through_pgbouncer(empty_app, "session") as pooled:
        file = ("a.csv", b"customer_id\n1\n")
        job = pooled.http.post("/v1/imports/customers", files={"file": file}).json()
        with pooled.start_process("worker"):
            result = wait_until(lambda: pooled.http.get(f"/v1/jobs/{job['id']}").json()["result"])
        assert result["accepted"] == 1
        assert pooled.run_command("backup", out=empty_app.directory / "backup.dump")["bytes"] > 0


@pytest.mark.parametrize("round_robin", [0, 1])
def test_transaction_pooling_error_names_the_required_mode(empty_app, round_robin):
    settings = f"server_round_robin = {round_robin}", "min_pool_size = 3"
    with connect_through_pgbouncer(empty_app, "transaction", *settings) as pooled:
        for _ in range(3):
            assert "pool_mode = session" in pooled.run_failing_command("imports", "list")
