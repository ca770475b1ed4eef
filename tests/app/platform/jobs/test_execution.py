"""The lifecycle of a job: queuing, progress, cancellation and failure."""

import signal
import socket
from contextlib import contextmanager

import httpx2
import psutil
import pytest

from app.db.database import acquire_advisory_lock
from app.ingestion import loader
from tests.app.harness import wait_until

CUSTOMERS_CSV = b"customer_id\n007\n008\n"


def upload_customers(http, content=CUSTOMERS_CSV, **options):
    return http.post("/v1/imports/customers", files={"file": ("a.csv", content)}, **options)


def wait_for_status(status, http, submitted):
    def get_matching_job():
        job = http.get(f"/v1/jobs/{submitted.json()['id']}").json()
        assert job["status"] != "failed", job
        return job["status"] == status and job

    return wait_until(get_matching_job, 60)


@contextmanager
def block_imports(empty_app):
    with empty_app.database.transaction() as connection:
        acquire_advisory_lock(connection, "imports")
        yield


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_failed_job_stores_problem_details(empty_app):
    job = empty_app.run_job(upload_customers(empty_app.http, b"customer_id,latitude\n1,north\n"))
    assert (job["status"], job["result"], job["error"]["status"]) == ("failed", None, 422)
    assert job["error"]["rejects"][0]["column"] == "latitude"


def test_dry_run_upload_stores_nothing(empty_app):
    job = empty_app.run_job(upload_customers(empty_app.http, params={"dry_run": True}))
    assert job["result"]["accepted"] == 2
    assert empty_app.export_table("export", "customers").is_empty()


def test_cancel_applies_only_to_unfinished_job(empty_app):
    submitted = upload_customers(empty_app.http)
    empty_app.run_command("jobs", "cancel", submitted.json()["id"])
    assert empty_app.run_job(submitted)["status"] == "cancelled"
    finished = empty_app.run_job(upload_customers(empty_app.http))
    assert finished["result"]["accepted"] == 2
    assert empty_app.http.post(f"/v1/jobs/{finished['id']}/cancel").status_code == 409


def test_running_job_reports_progress_and_rolls_back_on_cancel(empty_app, monkeypatch):
    submitted = upload_customers(empty_app.http)
    states = []
    increment_data_version = loader.increment_data_version
    path = f"/v1/jobs/{submitted.json()['id']}"

    def cancel_before_commit(*arguments):
        increment_data_version(*arguments)
        states.append(empty_app.http.get(path).json())
        empty_app.http.post(f"{path}/cancel")

    monkeypatch.setattr(loader, "increment_data_version", cancel_before_commit)
    assert empty_app.run_job(submitted)["status"] == "cancelled"
    assert (states[0]["status"], states[0]["step"]) == ("running", "Storing")
    assert 0 < states[0]["progress"] < 1
    assert empty_app.export_table("export", "customers").is_empty()


@pytest.mark.slow
def test_job_takes_effect_once_after_worker_kill(empty_app):
    submitted = upload_customers(empty_app.http)
    assert submitted.json()["status"] == "queued"
    with block_imports(empty_app), empty_app.start_process("worker") as worker:
        wait_for_status("running", empty_app.http, submitted)
        children = psutil.Process(worker.pid).children()
        worker.kill()
        wait_until(lambda: all(map(has_exited, children)), 20)
    with empty_app.start_process("worker") as worker:
        job = wait_for_status("succeeded", empty_app.http, submitted)
    assert worker.returncode == 0
    assert (job["progress"], job["result"]["accepted"]) == (1, 2)
    assert empty_app.export_table("export", "customers", history=True).height == 2


@pytest.mark.slow
def test_serve_exits_cleanly_on_sigterm_during_job(empty_app, capfd):
    with empty_app.start_process("serve", "--port=0") as server:
        url = server.announcement["url"]
        with httpx2.Client(
            base_url=url, headers=dict(empty_app.http.headers), timeout=60, trust_env=False
        ) as http:
            assert (
                wait_for_status("succeeded", http, upload_customers(http))["result"]["accepted"]
                == 2
            )
            with block_imports(empty_app):
                wait_for_status("running", http, interrupted := upload_customers(http))
                children = psutil.Process(server.pid).children()
                server.send_signal(signal.SIGTERM)
                assert server.wait(30) == 0
    wait_until(lambda: all(map(has_exited, children)), 20)
    assert "Traceback" not in capfd.readouterr().err
    assert empty_app.run_job(interrupted)["status"] == "succeeded"


def test_serve_reports_port_in_use(empty_app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert f"127.0.0.1:{port}: Address already in use" in empty_app.run_failing_command(
            "serve", port=port
        )


def test_workers_command_fails_without_live_worker(empty_app):
    assert "No worker is alive" in empty_app.run_failing_command("jobs", "workers")
    with empty_app.start_process("worker"):
        wait_until(lambda: empty_app.invoke_command("jobs", "workers").exit_code == 0)
    assert "No worker is alive" in empty_app.run_failing_command("jobs", "workers")
