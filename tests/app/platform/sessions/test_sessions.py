"""Session cookies, CSRF tokens and sign-in links."""

import re

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import func, select, update

from app.platform.auth.tables import api_keys
from app.platform.idempotency.tables import stored_responses
from app.platform.sessions.tables import sessions
from tests.app.web.console.browser import create_session_client

NEW_KEY = {"name": "ana", "role": "inspector"}


def get_csrf_headers(client):
    token = re.search(r'name="csrf-token" content="(\w+)"', client.get("/console/jobs").text)[1]
    return {"X-CSRF-Token": token}


def create_anonymous_client(harness):
    return TestClient(harness.app, "https://testserver")


def redeem_link(client, link):
    return client.post("/console/sign-in", headers={"X-Link-Token": link.split("#")[1]})


def update_rows(harness, table, **values):
    with harness.database.transaction() as connection:
        connection.execute(update(table).values(values))


@pytest.fixture
def link(empty_app):
    key = empty_app.run_command("keys", "create", name="olga", role="analyst")
    return empty_app.run_command("keys", "link", key["id"])["link"]


def test_cookie_is_secure_except_over_loopback_http(empty_app):
    for url, is_secure in [
        ("https://meterhound.example", True),
        ("http://meterhound.example", True),
        ("http://127.0.0.1", False),
    ]:
        response = TestClient(empty_app.app, url).post(
            "/v1/session", headers=empty_app.http.headers
        )
        flags = set(response.headers["set-cookie"].lower().split("; "))
        assert {"httponly", "samesite=lax"} <= flags
        assert ("secure" in flags) == is_secure


def test_write_requires_the_csrf_token_of_its_session(empty_app):
    client = create_session_client(empty_app, "admin")
    other = create_session_client(empty_app, "admin")
    for headers in ({}, {"X-CSRF-Token": ""}, get_csrf_headers(other)):
        assert client.post("/v1/keys", json=NEW_KEY, headers=headers).status_code == 401
        assert client.delete("/v1/keys/1", headers=headers).status_code == 401
    assert [key["revoked_at"] for key in client.get("/v1/keys").json()] == [None, None]
    assert (
        client.post("/v1/keys", json=NEW_KEY, headers=get_csrf_headers(client)).status_code == 201
    )


def test_session_cannot_exceed_its_role_or_renew_itself(empty_app):
    client = create_session_client(empty_app, "analyst")
    for path, status in [("/v1/keys", 403), ("/v1/keys/1/link", 403), ("/v1/session", 422)]:
        assert (
            client.post(path, json=NEW_KEY, headers=get_csrf_headers(client)).status_code == status
        )


def test_sign_out_invalidates_copied_cookies(empty_app):
    client = create_session_client(empty_app, "analyst")
    cookie_copy = create_anonymous_client(empty_app)
    cookie_copy.cookies.update(client.cookies)
    assert cookie_copy.get("/v1/jobs").status_code == 200
    client.delete("/v1/session", headers=get_csrf_headers(client)).raise_for_status()
    assert not client.cookies
    assert cookie_copy.get("/v1/jobs").status_code == 401


@pytest.mark.parametrize(
    ("table", "column"),
    [
        (sessions, "expires_at"),
        *((api_keys, f"{prefix}_at") for prefix in ("expires", "revoked", "suspended")),
    ],
)
def test_sessions_and_links_end_with_their_expiry_or_key(empty_app, link, table, column):
    client = create_session_client(empty_app, "analyst")
    assert client.get("/console/jobs").status_code == 200
    update_rows(empty_app, table, **{column: func.now()})

    assert client.get("/v1/jobs").status_code == 401
    page = client.get("/console/jobs", headers={"Accept": "text/html"})
    assert page.headers["location"] == "/console/sign-in?next=%2Fconsole%2Fjobs"
    assert redeem_link(create_anonymous_client(empty_app), link).status_code == 401


def test_link_is_single_use_and_invalid_as_a_cookie(empty_app, link):
    first = create_anonymous_client(empty_app)
    second = create_anonymous_client(empty_app)
    as_cookie = {"Cookie": f"meterhound_session={link.split('#')[1]}"}
    assert second.get("/v1/jobs", headers=as_cookie).status_code == 401

    assert redeem_link(first, link).status_code == 204
    assert first.get("/v1/jobs").status_code == 200
    assert redeem_link(second, link).status_code == 401
    entries = empty_app.http.get("/v1/audit", params={"actor": "olga"}).json()["items"]
    assert [entry["action"] for entry in entries] == ["POST /console/sign-in"]


def test_tokens_are_not_stored_for_replay(empty_app):
    def create_link():
        return empty_app.http.post("/v1/keys/1/link", headers={"Idempotency-Key": "once"}).json()

    created = create_link()
    replayed = create_link()
    client = create_session_client(empty_app, "admin")
    assert (replayed["link"], replayed["qr_code"]) == ("", "")
    with empty_app.database.snapshot() as snapshot:
        stored = str(
            [snapshot.execute(select(table)).all() for table in (sessions, stored_responses)]
        )
    for secret in (created["link"].split("#")[1], created["qr_code"], *client.cookies.values()):
        assert secret not in stored
