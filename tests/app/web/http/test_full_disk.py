"""Writes to the temporary directory fail by RLIMIT_FSIZE, and those of Postgres by a trigger."""

import errno
import os
import resource
import tempfile
from contextlib import contextmanager

import polars as pl
import pytest
from sqlalchemy import text

from app.core.error_translation import translate_exception
from app.core.settings import Settings
from app.records.exports import service as exports
from app.web.http import concurrency
from app.worker import process_pool, temp_directories

FAIL_INSERTS = """
CREATE FUNCTION fail_insert() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device';
END $$;
CREATE TRIGGER fail_insert BEFORE INSERT ON customers EXECUTE FUNCTION fail_insert();
"""
# Larger than the part of an upload that is kept in memory.
LARGE_FILE = b"customer_id\n" + b"1\n" * 2**20


@contextmanager
def limit_file_size():
    """Python ignores SIGXFSZ, so a write beyond 512 KB raises EFBIG."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**19, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def upload_file(http, content=b"customer_id\n1\n", name="customers.csv"):
    return http.post("/v1/imports/customers", files={"file": (name, content)})


def assert_problem(problem, status, cause):
    assert problem["status"] == status, problem
    assert cause in problem["detail"]


def test_full_temporary_directory_is_507(empty_app, monkeypatch):
    rows = pl.DataFrame({"customer_id": [os.urandom(5000).hex() for _ in range(200)]})
    monkeypatch.setattr(exports, "export_records", lambda *_, **__: [rows])
    http = empty_app.http
    submitted = upload_file(http, LARGE_FILE)
    with limit_file_size():
        readiness = http.get("/readyz").json()
        problems = [upload_file(http, LARGE_FILE).json(), empty_app.run_job(submitted)["error"]]
        for file_format in ("csv", "parquet", "xlsx"):
            problems.append(http.get(f"/v1/exports/customers?format={file_format}").json())
    assert_problem(readiness, 503, "temporary directory")
    for problem in problems:
        assert_problem(problem, 507, "temporary directory")
    assert http.get("/readyz").status_code == 200


def test_polars_error_without_errno_is_recognised(tmp_path):
    rows = pl.DataFrame({"value": range(2**18)})
    with limit_file_size(), pytest.raises(OSError, match="too large") as raised:
        rows.write_ipc_stream(tmp_path / "rows")
    assert translate_exception(raised.value).status == 507


def test_job_fails_if_its_process_cannot_create_a_directory(empty_app, monkeypatch):
    def fail_to_create(**options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    job_id = upload_file(empty_app.http).json()["id"]
    monkeypatch.setattr(tempfile, "mkdtemp", fail_to_create)
    monkeypatch.setattr(process_pool, "_get_database", lambda url: empty_app.database)
    temp_directories.use_process_directory.cache_clear()
    process_pool._run(empty_app.database.url, Settings(), job_id)
    assert_problem(empty_app.http.get(f"/v1/jobs/{job_id}").json()["error"], 507, "No space left")


def test_full_database_disk_fails_requests_and_jobs(empty_app):
    with empty_app.database.transaction() as connection:
        connection.execute(text(FAIL_INSERTS))
    assert_problem(empty_app.http.put("/v1/customers/1", json={}).json(), 507, "database's disk")
    assert_problem(empty_app.run_job(upload_file(empty_app.http))["error"], 507, "database's disk")
    assert empty_app.count_rows("job_files") == 0


def test_readiness_writes_to_the_database_disk(empty_app, monkeypatch):
    monkeypatch.setattr(concurrency, "SESSION_TIMEOUTS", {"temp_file_limit": "512kB"})
    assert_problem(empty_app.http.get("/readyz").json(), 503, "temp_file_limit")
