"""A route's `audit` mode matches its signature, and its transaction commits with its entry."""

import pytest
from sqlalchemy import text

from app.core.errors import InvalidInputError, WriteConflictError
from app.platform.auth.roles import ADMIN_ROLES
from app.web.http import audited_request
from app.web.http.dependencies import Db, Snapshot, Transaction
from app.web.http.policy import RoutePolicy
from app.web.http.routing import create_authorized_router


def read_snapshot(snapshot: Snapshot): ...
def write_transaction(connection: Transaction): ...
def write_with_pool(connection: Transaction, database: Db): ...
async def write_async(connection: Transaction): ...
async def read_async(snapshot: Snapshot): ...


@pytest.mark.parametrize(
    ("endpoint", "audit", "expected"),
    [
        (write_async, "write", "must not be async"),
        (read_async, "export", "must not be async"),
        (read_snapshot, "write", "must take a Transaction"),
        (write_with_pool, "write", "no Db"),
        (write_transaction, "none", "must not take a Transaction"),
        (write_transaction, "export", "must not take a Transaction"),
        (write_async, "manual", "must take Audit"),
    ],
)
def test_policy_rejects_an_endpoint_that_it_cannot_audit(endpoint, audit, expected):
    with pytest.raises(TypeError, match=expected):
        RoutePolicy(ADMIN_ROLES, audit=audit)(endpoint)


def test_route_without_a_policy_is_rejected():
    with pytest.raises(TypeError, match="needs a @RoutePolicy"):
        create_authorized_router("test").get("/test")(lambda: None)


@pytest.mark.parametrize(
    ("errors", "expected_status", "expected_row_count"),
    [
        ([], 204, 1),
        ([WriteConflictError], 204, 1),
        ([WriteConflictError, WriteConflictError], 409, 0),
        ([InvalidInputError], 422, 0),
    ],
)
def test_write_commits_with_its_audit_entry_or_rolls_back(
    empty_app, errors, expected_status, expected_row_count
):
    remaining_errors = list(errors)
    router = create_authorized_router("test")

    @router.post("/rows", status_code=204)
    @RoutePolicy(ADMIN_ROLES, audit="write")
    def insert_row(connection: Transaction) -> None:
        connection.execute(text("INSERT INTO test_rows DEFAULT VALUES"))
        if remaining_errors:
            raise remaining_errors.pop()("Failed.")

    with empty_app.database.transaction() as connection:
        connection.execute(text("CREATE TABLE test_rows ()"))
    empty_app.app.include_router(router)
    response = empty_app.http.post("/v1/rows", headers={"Idempotency-Key": "once"})
    assert response.status_code == expected_status
    for table in ("test_rows", "audit_log", "kept_answers"):
        assert empty_app.count_rows(table) == expected_row_count


def test_failed_commit_is_an_error_response(empty_app):
    with empty_app.database.transaction() as connection:
        connection.exec_driver_sql("""
            CREATE FUNCTION fail_commit() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE disk_full; END $$;
            CREATE CONSTRAINT TRIGGER fail_commit AFTER INSERT ON audit_log
            INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION fail_commit();
        """)
    assert empty_app.http.put("/v1/mappings/monthly", json={"toml": ""}).status_code == 507
    assert empty_app.count_rows("mappings") == 0


def test_export_releases_its_table_locks_before_auditing(empty_app, monkeypatch):
    record_events = audited_request.record_events

    def lock_then_record(connection, events):
        connection.execute(text("LOCK TABLE customer_numbers NOWAIT"))
        record_events(connection, events)

    empty_app.http.put("/v1/customers/1", json={}).raise_for_status()
    monkeypatch.setattr(audited_request, "record_events", lock_then_record)
    assert empty_app.http.get("/v1/customers/1/export").status_code == 200
