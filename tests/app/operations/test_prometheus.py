"""The `/metrics` endpoint."""

from datetime import UTC, datetime

from fastapi.testclient import TestClient

from app.core.settings import Settings
from app.web.application import create_app
from tests.app.harness import LAST_DAY
from tests.app.operations.helpers import scrape_metrics


def test_metrics_report_requests_jobs_data_and_models(trained_app):
    http = trained_app.http
    http.post("/v1/webhooks", json={"url": "https://billing.example"}).raise_for_status()
    for _ in range(2):
        queued = http.post("/v1/scores")
    http.post(f"/v1/jobs/{queued.json()['id']}/cancel")
    http.get("/v1/jobs/999")

    metrics = scrape_metrics(http)
    assert metrics["http_requests_total", "POST", "/v1/scores", "202"] == 2
    assert metrics["http_requests_total", "GET", "/v1/jobs/{job_id}", "404"] == 1
    assert metrics["http_request_duration_seconds_count", "POST", "/v1/scores"] == 2
    statuses = ("queued", "cancelled", "failed")
    assert [metrics["jobs", "scoring", status] for status in statuses] == [1, 1, 0]
    assert metrics["job_wait_seconds",] > 0
    assert (metrics["database_up",], metrics["workers",]) == (1, 0)
    assert metrics["webhook_deliveries", "pending"] == 1

    def get_timestamp(name, label):
        return datetime.fromtimestamp(metrics[f"{name}_timestamp_seconds", label], UTC)

    assert get_timestamp("newest_reading", "electricity").date() == LAST_DAY
    assert get_timestamp("last_write", "readings") < get_timestamp("model_trained", "electricity")
    assert get_timestamp("key_expiry", "admin") > datetime.now(UTC)


def test_metrics_token_authorizes_only_metrics(empty_app):
    app = create_app(empty_app.database, with_worker=False, settings=Settings(metrics_token="open"))
    for token, path, status in [
        (b"open", "/metrics", 200),
        (b"open", "/v1/jobs", 401),
        (b"op\xe9n", "/metrics", 401),
        (b"", "/metrics", 401),
    ]:
        response = TestClient(app).get(path, headers={b"Authorization": b"Bearer " + token})
        assert response.status_code == status, (token, path)
