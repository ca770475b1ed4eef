"""A blocked request times out with a 503, and takes nothing that other requests need."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from sqlalchemy import text

from app.core.errors import InvalidInputError
from app.modeling.scoring import service as scoring
from app.modeling.training import upgrade
from app.modeling.training.registry import OutdatedModelError
from app.platform.jobs import service as jobs
from app.web.api import probes
from app.web.http import concurrency, handler_wrappers
from tests.app.harness import wait_until
from tests.app.locks import count_lock_waiters, lock_tables

# More than the server has threads.
REQUEST_COUNT = 45


@pytest.fixture
def no_timeouts(monkeypatch):
    monkeypatch.setattr(concurrency, "SESSION_TIMEOUTS", {})
    monkeypatch.setattr(concurrency, "AUTHENTICATION_TIMEOUT_SECONDS", 120)
    monkeypatch.setattr(concurrency, "QUEUE_TIMEOUT_SECONDS", 120)
    monkeypatch.setattr(handler_wrappers, "PENDING_TIMEOUT_SECONDS", 120)
    monkeypatch.setattr(probes, "PROBE_TIMEOUT_SECONDS", 120)


def get_timeout_detail(response):
    assert (response.status_code, response.headers["retry-after"]) == (503, "5"), response.text
    return response.json()["detail"]


def record_calls(monkeypatch, owner, name):
    """Return a list that gains the arguments of each call of `owner.name`."""
    calls = []
    function = getattr(owner, name)

    def record_call(*arguments):
        calls.append(arguments)
        return function(*arguments)

    monkeypatch.setattr(owner, name, record_call)
    return calls


def test_requests_have_database_timeouts_and_jobs_have_none(empty_app):
    query = text("SELECT current_setting('lock_timeout'), current_setting('statement_timeout')")
    with (
        empty_app.app.state.database.snapshot() as api_snapshot,
        empty_app.database.snapshot() as job_snapshot,
    ):
        assert api_snapshot.execute(query).one() == ("10s", "1min")
        assert job_snapshot.execute(query).one() == ("0", "0")


@pytest.mark.parametrize(
    ("setting", "expected"),
    [({"lock_timeout": "50ms"}, "for a lock"), ({"statement_timeout": "1s"}, "statement timeout")],
)
def test_blocked_write_is_a_503_and_stores_nothing(empty_app, monkeypatch, setting, expected):
    monkeypatch.setattr(concurrency, "SESSION_TIMEOUTS", setting)
    with lock_tables(empty_app.database, "audit_log"):
        assert expected in get_timeout_detail(
            empty_app.http.put("/v1/customers/1", json={"floor": 3})
        )
    assert [empty_app.count_rows(table) for table in ("customers", "attribute_kinds")] == [0, 0]


def test_idempotency_key_in_use_is_a_503_and_later_a_replay(empty_app, monkeypatch):
    monkeypatch.setattr(concurrency, "SESSION_TIMEOUTS", {"lock_timeout": "50ms"})
    http = empty_app.http
    headers = {"Idempotency-Key": "nightly"}
    create_job = jobs.create_job
    responses = []

    def repeat_request_first(*arguments, **options):
        responses.append(pool.submit(http.post, "/v1/scores", headers=headers).result(60))
        return create_job(*arguments, **options)

    monkeypatch.setattr(jobs, "create_job", repeat_request_first)
    with ThreadPoolExecutor(1) as pool:
        assert http.post("/v1/scores", headers=headers).status_code == 202
    assert "for a lock" in get_timeout_detail(*responses)
    assert "idempotent-replayed" in http.post("/v1/scores", headers=headers).headers


@pytest.mark.usefixtures("no_timeouts")
def test_blocked_writes_leave_reads_and_other_writes_working(empty_app, monkeypatch):
    authorized_requests = record_calls(monkeypatch, empty_app.app.state.rate_limit, "count_request")
    with empty_app.http as http, ThreadPoolExecutor(REQUEST_COUNT + 1) as pool:
        with lock_tables(empty_app.database, "mappings"):
            blocked = [
                pool.submit(http.put, f"/v1/mappings/m{index}", json={"toml": ""})
                for index in range(REQUEST_COUNT)
            ]
            wait_until(lambda: len(authorized_requests) == REQUEST_COUNT)
            wait_until(
                lambda: (
                    count_lock_waiters(empty_app.database, "mappings")
                    >= concurrency.MAX_SLOTS_PER_ROUTE
                )
            )
            for request in ("GET /v1/mappings", "POST /v1/scores", "GET /readyz"):
                assert pool.submit(http.request, *request.split()).result(60).is_success
        assert {future.result().status_code for future in blocked} == {200}


@pytest.mark.usefixtures("no_timeouts")
def test_without_a_free_slot_reads_and_readiness_are_503(empty_app, monkeypatch):
    monkeypatch.setitem(concurrency.SLOT_COUNTS, "read", 1)
    with empty_app.http as http, ThreadPoolExecutor(1) as pool:
        with empty_app.database.transaction() as connection, monkeypatch.context() as patch:
            connection.execute(text("LOCK TABLE mappings"))
            blocked = pool.submit(http.get, "/v1/mappings")
            wait_until(lambda: count_lock_waiters(empty_app.database, "mappings"))
            patch.setattr(probes, "PROBE_TIMEOUT_SECONDS", 0.05)
            assert "busy" in get_timeout_detail(http.get("/readyz"))
            assert http.get("/v1/exports/events").status_code == 200
            patch.setattr(concurrency, "QUEUE_TIMEOUT_SECONDS", 0.05)
            assert "other reads" in get_timeout_detail(http.get("/v1/jobs"))
        assert blocked.result().status_code == 200
        assert http.get("/readyz").status_code == 200


@pytest.mark.usefixtures("no_timeouts")
def test_blocked_authentication_and_readiness_are_503(empty_app, monkeypatch):
    with empty_app.http as http:
        with empty_app.database.transaction() as connection, monkeypatch.context() as patch:
            connection.execute(text("LOCK TABLE api_keys"))
            patch.setattr(probes, "PROBE_TIMEOUT_SECONDS", 0.2)
            patch.setattr(concurrency, "AUTHENTICATION_TIMEOUT_SECONDS", 0.05)
            for path in ("/v1/jobs", "/v1/jobs", "/readyz"):
                assert get_timeout_detail(http.get(path))
        assert http.get("/v1/jobs").status_code == 200


@pytest.mark.usefixtures("no_timeouts")
def test_score_requests_share_one_retraining_and_time_out(empty_app, monkeypatch):
    retrained = Event()
    path = "/v1/customers/1/score"

    def explain_customer(*arguments):
        raise InvalidInputError("Scored.") if retrained.is_set() else OutdatedModelError("")

    monkeypatch.setattr(scoring, "_explain_customer", explain_customer)
    monkeypatch.setattr(upgrade, "upgrade_active_model", lambda *_, **__: retrained.wait(120))
    monkeypatch.setitem(concurrency.SLOT_COUNTS, "read", 1)
    started = record_calls(monkeypatch, scoring, "start_upgrade")
    retrainings = record_calls(monkeypatch, upgrade, "_upgrade_without_timeouts")
    with empty_app.http as http, ThreadPoolExecutor(1) as pool:
        with monkeypatch.context() as patch:
            patch.setattr(handler_wrappers, "PENDING_TIMEOUT_SECONDS", 0.05)
            wait_until(lambda: "retrained" in get_timeout_detail(http.get(path)) and retrainings)
        started.clear()
        waiting = pool.submit(http.get, path)
        wait_until(lambda: started)
        assert http.get("/v1/jobs").status_code == 200
        retrained.set()
        assert waiting.result().json()["detail"] == "Scored."
    assert len(retrainings) == 1
