"""The liveness probe succeeds, and the readiness probe fails, while the database is unusable."""

from contextlib import closing

from fastapi.testclient import TestClient
from psycopg.conninfo import make_conninfo
from sqlalchemy import text

from app.core.settings import Settings
from app.db.database import Database
from app.web.api import probes
from app.web.application import create_app


def get_readiness_error(client):
    assert client.get("/healthz").status_code == 200
    response = client.get("/readyz")
    assert response.status_code == 503
    return response.json()["detail"]


def test_unreachable_database_error_hides_its_host(tmp_path):
    with closing(Database(f"postgresql:///none?host={tmp_path}")) as database:
        app = create_app(database, with_worker=False, settings=Settings(metrics_token="open"))
        client = TestClient(app, headers={"Authorization": "Bearer open"})
        assert get_readiness_error(client) == "The database does not answer."
        assert client.get("/v1/jobs").json()["detail"] == "The database does not answer."
        assert "meterhound_database_up 0.0" in client.get("/metrics").text


def test_readiness_fails_on_a_read_only_database(empty_app):
    url = make_conninfo(empty_app.database.url, options="-c default_transaction_read_only=on")
    with closing(Database(url)) as database:
        assert "read-only" in get_readiness_error(
            TestClient(create_app(database, with_worker=False))
        )


def test_readiness_fails_on_another_schema_version(empty_app):
    assert empty_app.http.get("/readyz").json() == {"status": "ok", "workers": 0}
    with empty_app.database.transaction() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert "another version" in get_readiness_error(empty_app.http)


def test_readiness_times_out_on_a_blocked_database(empty_app, monkeypatch):
    with empty_app.http as client:
        with monkeypatch.context() as patch, empty_app.database.transaction() as connection:
            patch.setattr(probes, "PROBE_TIMEOUT_SECONDS", 0.5)
            connection.execute(text("LOCK TABLE alembic_version"))
            assert "does not answer" in get_readiness_error(client)
        assert client.get("/readyz").status_code == 200
