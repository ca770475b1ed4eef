"""Suspension of keys and webhooks by a restore."""

from fastapi.testclient import TestClient

from app.platform.webhooks import outbox
from tests.app.fieldwork import build_inspection, post_json
from tests.app.operations.helpers import (
    scrape_metrics,
)
from tests.app.platform.sessions.test_sessions import redeem_link


def list_deliverable_webhooks(harness):
    with harness.database.snapshot() as snapshot:
        return sorted(outbox.list_due_webhook_ids(snapshot))


def test_restore_suspends_keys_and_webhooks_until_they_are_resumed(
    empty_app, unmigrated_app, tmp_path
):
    admin = empty_app.http
    analyst = empty_app.create_client("analyst")
    empty_app.create_client("integrator")
    empty_app.run_command("keys", "revoke", 3)
    session = TestClient(unmigrated_app.app, cookies=dict(analyst.post("/v1/session").cookies))
    link = post_json(admin, "/v1/keys/2/link")["link"]
    empty_app.import_records("customers", "customer_id\n007")
    # No worker runs, so nothing is sent.
    for _ in range(2):
        post_json(admin, "/v1/webhooks", url="https://billing.example")
    post_json(admin, "/v1/inspections", **build_inspection("007", "clean"))
    empty_app.run_command("backup", out=(backup := tmp_path / "backup"))

    def get_statuses():
        keys = [
            TestClient(unmigrated_app.app, headers=client.headers) for client in (admin, analyst)
        ]
        return [client.get("/v1/jobs").status_code for client in (*keys, session)]

    output = unmigrated_app.invoke_command("restore", backup).stdout
    assert "Suspended 2 key(s) and 2 webhook(s)" in output
    assert "meterhound resume" in output
    assert get_statuses() == [401, 401, 401]
    assert redeem_link(TestClient(unmigrated_app.app), link).status_code == 401
    assert list_deliverable_webhooks(unmigrated_app) == []
    assert "meterhound resume --webhook 1" in unmigrated_app.run_failing_command(
        "webhooks", "retry", 1
    )
    assert scrape_metrics(unmigrated_app.http)["webhooks", "suspended"] == 2

    assert "no suspended webhook 9" in unmigrated_app.run_failing_command(
        "resume", key=2, webhook=9
    )
    assert "no suspended key 3" in unmigrated_app.run_failing_command("resume", key=3)
    unmigrated_app.run_command("resume", key=1, webhook=2)
    assert get_statuses() == [200, 401, 401]
    assert list_deliverable_webhooks(unmigrated_app) == [2]

    assert unmigrated_app.run_command("resume") == {"resumed": {"keys": [2], "webhooks": [1]}}
    assert get_statuses() == [200, 200, 200]
    assert redeem_link(TestClient(unmigrated_app.app), link).status_code == 204
    assert list_deliverable_webhooks(unmigrated_app) == [1, 2]
