"""Rate limits per key, and limits on authentication failures per address."""

from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from app.core.errors import TooManyRequestsError
from app.core.settings import Settings
from app.web import application
from app.web.http import rate_limits
from app.web.http.cookies import SESSION_COOKIE

INVALID_KEY = {"Authorization": "Bearer wrong"}


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(rate_limits, "time", clock := SimpleNamespace(monotonic=lambda: 0))
    return clock


@pytest.fixture
def limited_app(empty_app, clock, monkeypatch):
    monkeypatch.setattr(application, "AUTHENTICATION_FAILURE_RATE", "3/minute")
    return empty_app.app


def test_rate_limit_is_per_key(empty_app, clock):
    settings = Settings(rate_limit="2/minute")
    app = application.create_app(empty_app.database, with_worker=False, settings=settings)
    limited, other = (
        TestClient(app, headers=empty_app.create_client("admin").headers) for _ in range(2)
    )
    assert [limited.get("/v1/jobs").status_code for _ in range(3)] == [200, 200, 429]
    assert other.get("/v1/jobs").status_code == 200
    clock.monotonic = lambda: 45
    response = limited.get("/v1/jobs")
    assert (response.status_code, response.headers["retry-after"]) == (429, "15")
    assert "2 requests with one key per minute" in response.json()["detail"]
    clock.monotonic = lambda: 60
    assert limited.get("/v1/jobs").status_code == 200


def test_failure_limit_does_not_block_valid_credentials(empty_app, limited_app):
    client, expired_session = TestClient(limited_app), {"Cookie": f"{SESSION_COOKIE}=wrong"}
    requests = [
        ("GET", "/v1/jobs", INVALID_KEY),
        ("GET", "/v1/jobs", expired_session),
        ("POST", "/console/sign-in", {"X-Link-Token": "wrong"}),
    ]
    responses = [
        client.request(method, path, headers=headers) for method, path, headers in requests * 2
    ]
    assert [response.status_code for response in responses] == [401] * 3 + [429] * 3
    assert responses[-1].headers["retry-after"] == "60"

    page = client.get("/console/", headers=expired_session | {"Accept": "text/html"})
    assert page.url.path == "/console/sign-in"
    # This key is first used after the limit was reached.
    token = empty_app.http.post("/v1/keys/1/link").json()["link"].partition("#")[2]
    assert client.post("/console/sign-in", headers={"X-Link-Token": token}).status_code == 204


def test_failures_are_counted_per_ipv4_address_and_ipv6_network(limited_app):
    def get_status(host):
        client = TestClient(limited_app, client=(host, 1), headers=INVALID_KEY)
        return client.get("/v1/jobs").status_code

    assert [get_status(f"2001:db8::{index}") for index in range(4)] == [401, 401, 401, 429]
    assert [get_status(f"::ffff:192.0.2.{index}") for index in range(4)] == [401] * 4
    assert get_status("2001:db8:0:1::1") == 401


def test_least_recent_client_is_evicted_at_the_size_limit(clock):
    rate_limit = rate_limits.RateLimit("1/minute", "requests")
    for client in range(rate_limits.MAX_TRACKED_CLIENTS + 1):
        rate_limit.count_request(client)
    with pytest.raises(TooManyRequestsError):
        rate_limit.count_request(1)
    rate_limit.count_request(0)
