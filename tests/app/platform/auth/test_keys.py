"""Storage, expiry and revocation of API keys."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from fastapi.testclient import TestClient
from sqlalchemy import func, select, update

from app.platform.auth.tables import api_keys
from tests.app.harness import wait_until
from tests.app.locks import count_lock_waiters, lock_tables


def test_key_secret_is_neither_stored_nor_listed(empty_app):
    key = empty_app.run_command("keys", "create", name="billing", role="integrator")["key"]
    with empty_app.database.snapshot() as snapshot:
        stored = str(snapshot.execute(select(api_keys)).all())
    for output in (
        stored,
        str(empty_app.run_command("keys", "list")),
        empty_app.http.get("/v1/keys").text,
    ):
        assert "billing" in output
        assert key[-20:] not in output


def test_revoked_key_is_rejected_immediately(empty_app):
    created = empty_app.run_command("keys", "create", name="billing", role="integrator")
    client = TestClient(empty_app.app, headers={"Authorization": f"Bearer {created['key']}"})
    assert client.get("/v1/customers").status_code == 200
    empty_app.run_command("keys", "revoke", created["id"])
    assert client.get("/v1/customers").status_code == 401


def test_key_expires_after_365_days_by_default(empty_app):
    for options, days in [({}, 365), ({"expires_in_days": 0.5}, 0.5)]:
        created = empty_app.run_command(
            "keys", "create", name="billing", role="integrator", **options
        )
        remaining = datetime.fromisoformat(created["expires_at"]) - datetime.now(UTC)
        assert abs(remaining - timedelta(days)) < timedelta(hours=2)
    assert "expires_in_days" in empty_app.run_failing_command(
        "keys", "create", name="a", role="admin", expires_in_days=0
    )

    client = TestClient(empty_app.app, headers={"Authorization": f"Bearer {created['key']}"})
    assert client.get("/v1/jobs").status_code == 200
    with empty_app.database.transaction() as connection:
        connection.execute(update(api_keys).values(expires_at=func.now()))
    response = client.get("/v1/jobs")
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert "expired" in response.json()["detail"]


def test_last_valid_admin_key_is_revoked_only_by_the_command(empty_app):
    admin = empty_app.http
    for column in ("expires_at", "revoked_at", "suspended_at"):
        key_id = empty_app.run_command("keys", "create", name="invalid", role="admin")["id"]
        with empty_app.database.transaction() as connection:
            connection.execute(update(api_keys).filter_by(id=key_id).values({column: func.now()}))
    analyst_id = empty_app.run_command("keys", "create", name="ana", role="analyst")["id"]

    response = admin.delete("/v1/keys/1")
    assert response.status_code == 409
    assert "last valid admin key" in response.json()["detail"]
    for other_id in (key_id, analyst_id):
        assert admin.delete(f"/v1/keys/{other_id}").status_code == 200
    empty_app.run_command("keys", "revoke", 1)
    assert admin.get("/v1/keys").status_code == 401


def test_two_admins_cannot_revoke_each_other_concurrently(empty_app):
    first, second = empty_app.create_client("admin"), empty_app.create_client("admin")
    with ThreadPoolExecutor(2) as pool, lock_tables(empty_app.database, "api_keys"):
        requests = [
            pool.submit(first.delete, "/v1/keys/2"),
            pool.submit(second.delete, "/v1/keys/1"),
        ]
        wait_until(
            lambda: (
                sum(count_lock_waiters(empty_app.database, table) for table in ("api_keys", None))
                == 2
            )
        )
    assert sorted(request.result().status_code for request in requests) == [200, 409]
    assert empty_app.count_rows("api_keys WHERE revoked_at IS NULL") == 1
