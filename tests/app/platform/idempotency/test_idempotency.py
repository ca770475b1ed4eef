"""A POST repeated with an Idempotency-Key takes effect once, and replays its response."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from sqlalchemy import func, insert, select, text, update

from app.core.access import Access
from app.modeling.training.tables import activations
from app.operations.all_tables import metadata
from app.platform.auth.users import Identity, store_user
from app.platform.idempotency.service import RESPONSE_RETENTION
from app.platform.idempotency.tables import stored_responses
from app.worker.retention import delete_expired_data
from tests.app.evidence import PDF
from tests.app.fieldwork import (
    PNG,
    build_inspection,
    create_inspector_client,
    insert_draft_campaign,
    post_json,
)
from tests.app.openapi import list_operations
from tests.app.reporting.back_bills.records import prepare_acceptance

IDEMPOTENCY_HEADERS = {"Idempotency-Key": "order 17"}
TIP = {"customer_id": "007", "note": "A cable"}
REDACTED_FIELDS = dict.fromkeys(("key", "secret", "link", "qr_code"), "")


def build_post_requests(trained_app):
    """Return a URL and options per POST route, which succeed if they are sent in this order."""
    http = trained_app.http
    ana = create_inspector_client(trained_app, "ana")
    create_inspector_client(trained_app, "ben")
    import_id = trained_app.import_records("customers", "customer_id\n009")["import_id"]
    trained_app.import_records("customers", "customer_id\n007\n008")
    insert_draft_campaign(trained_app, [{"customer_id": "007"}, {"customer_id": "008"}])
    post_json(http, "/v1/inspections", **build_inspection("007", "no_access", inspection_id="1"))
    # Their customer is unknown, so they are pending review.
    for key in ("2", "3", "4"):
        post_json(ana, "/v1/inspections", **build_inspection("012", "vacant", inspection_id=key))
    http.put("/v1/schedules/1", json={"kind": "scoring", "cron": "0 3 1 1 *"})
    with trained_app.database.transaction() as connection:
        activation_rows = select(activations.c.utility, activations.c.model_id)
        connection.execute(
            insert(activations).from_select(["utility", "model_id"], activation_rows)
        )
        identity = Identity("https://id.example", "1", "Ben", None, [])
        user_id = store_user(connection, None, identity, Access(role="viewer")).id
    job_id = post_json(http, "/v1/scores")["id"]
    period = {"period_end": "2025-01-31"}
    bodies = {
        "customers": {"customer_id": "010"},
        "readings": {"customer_id": "007", "consumption": 1, **period},
        "events": {"customer_id": "007", "occurred_on": "2025-01-01", "event": "magnet"},
        "areas": {"region": "South", "rate": 1},
        "supplies": {"transformer_id": "T", "supplied": 1, **period},
        "inspections": build_inspection("007", "vacant"),
        "inspections/{key}/accept": {"customer_id": "C0000001"},
        "inspections/{key}/reject": None,
        "inspection-reviews": {"decision": "reject", "ids": ["4"]},
        "inspections/{key}/back-bill/accept": prepare_acceptance(http, "C0000002", "5"),
        "tips": TIP,
        "do-not-visit": {"customer_id": "010", "reason": "Ill"},
        "oracle/rules": {"name": "own", "families": ["meter"]},
        **dict.fromkeys(["oracle/rules/{name}/disable", "oracle/rules/{name}/enable"]),
        "keys": {"name": "billing", "role": "integrator"},
        "webhooks": {"url": "https://billing.example"},
        "campaigns": {"size": 5},
        "campaigns/{campaign_id}/approve": None,
        "campaigns/{campaign_id}/assign": {"inspectors": ["ana"]},
        "leads/move": {"from_inspector": "ana", "inspectors": ["ben"]},
        "campaigns/{campaign_id}/remove": {"customers": ["008"], "reason": "Gone"},
        **dict.fromkeys(["campaigns/{campaign_id}/days", "campaigns/{campaign_id}/close"]),
        **dict.fromkeys(["models", "models/rollback", "models/{model_id}/activate", "scores"]),
        **dict.fromkeys(["schedules/{name}/pause", "schedules/{name}/resume"]),
        **dict.fromkeys(["evaluations", "schedules/{name}/run", "jobs/{job_id}/cancel"]),
        **dict.fromkeys(["users/{user_id}/block", "users/{user_id}/unblock"]),
        **dict.fromkeys(["keys/{key_id}/link", "webhooks/{webhook_id}/retry"]),
        **dict.fromkeys(["imports/{import_id}/undo", "customers/{customer_id}/erase"]),
    }
    options_by_path = {path: {"json": body} for path, body in bodies.items()} | {
        "imports/{record}": {"files": {"file": ("a.csv", b"customer_id\n011")}},
        "inspections/{key}/photos": {"files": {"file": PNG}},
        "inspections/{key}/attachments": {"files": {"file": PDF}},
    }
    ids = dict.fromkeys(["campaign_id", "model_id", "name", "key_id", "webhook_id", "key"], 1)
    ids |= {"job_id": job_id, "import_id": import_id, "customer_id": "010", "record": "customers"}
    ids["user_id"] = user_id
    urls = {path: f"/v1/{path.format(**ids)}" for path in options_by_path}
    for action in ("disable", "enable"):
        urls[f"oracle/rules/{{name}}/{action}"] = f"/v1/oracle/rules/own/{action}"
    urls["inspections/{key}/accept"] = "/v1/inspections/2/accept"
    urls["inspections/{key}/back-bill/accept"] = "/v1/inspections/5/back-bill/accept"
    urls["inspections/{key}/reject"] = "/v1/inspections/3/reject"
    return {f"POST /v1/{path}": (urls[path], options) for path, options in options_by_path.items()}


def count_table_rows(database):
    counts = {
        table.name: select(func.count()).select_from(table) for table in metadata.tables.values()
    }
    with database.snapshot() as snapshot:
        query = select(*(count.scalar_subquery().label(name) for name, count in counts.items()))
        return snapshot.execute(query).mappings().one()


def post_concurrently(client, count, path, **request):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: client.post(path, **request), range(count)))


def redact_response(response):
    body = response.json() if response.content else None
    return response.status_code, body | REDACTED_FIELDS if isinstance(body, dict) else body


def test_every_post_takes_effect_once(trained_app):
    requests = build_post_requests(trained_app)
    posts = {name: item for name, item in list_operations().items() if name.startswith("POST")}
    # A cookie is never stored, so each sign-in creates a session.
    assert posts.keys() - requests.keys() == {"POST /v1/session"}
    with trained_app.http as client:
        for route, (path, request) in requests.items():
            assert "Idempotency-Key" in [item["name"] for item in posts[route]["parameters"]]
            before = count_table_rows(trained_app.database)
            headers = {"Idempotency-Key": route}
            responses = post_concurrently(client, 3, path, headers=headers, **request)
            assert responses[0].is_success, (route, responses[0].text)
            after = count_table_rows(trained_app.database)
            assert after["audit_log"] == before["audit_log"] + 1, route
            responses.append(client.post(path, headers=headers, **request))
            assert count_table_rows(trained_app.database) == after, route
            assert all(
                redact_response(response) == redact_response(responses[0]) for response in responses
            ), route
            assert sum("idempotent-replayed" in response.headers for response in responses) == 3, (
                route
            )


def test_idempotency_key_is_scoped_to_one_api_key_and_request(empty_app):
    empty_app.import_records("customers", "customer_id\n007")
    http = empty_app.http
    assert http.post(
        "/v1/tips", json=TIP | {"customer_id": "?"}, headers=IDEMPOTENCY_HEADERS
    ).is_error
    first = http.post("/v1/tips", json=TIP, headers=IDEMPOTENCY_HEADERS)
    assert first.status_code == 201
    for path, body in [
        ("tips", TIP | {"note": "Two"}),
        ("inspections", build_inspection("007", "clean")),
    ]:
        response = http.post(f"/v1/{path}", json=body, headers=IDEMPOTENCY_HEADERS)
        assert "used for another request" in response.json()["detail"]
    assert http.get("/v1/inspections").json()["items"] == []
    other = empty_app.create_client("admin").post("/v1/tips", json=TIP, headers=IDEMPOTENCY_HEADERS)
    assert "idempotent-replayed" not in other.headers
    assert (
        http.post("/v1/tips", json=TIP, headers={"Idempotency-Key": "a" * 256}).status_code == 422
    )


def test_uploads_are_compared_by_content(empty_app):
    responses = [
        empty_app.http.post(
            "/v1/imports/all", files={"file": ("a.csv", rows)}, headers=IDEMPOTENCY_HEADERS
        )
        for rows in (b"one", b"two", b"one")
    ]
    assert [response.status_code for response in responses] == [202, 422, 202]


def test_secrets_and_cookies_are_not_stored(empty_app):
    secrets = set()
    for path, body in [
        ("keys", {"name": "billing", "role": "admin"}),
        ("webhooks", {"url": "https://billing.example"}),
        ("keys/1/link", None),
    ]:
        response = empty_app.http.post(f"/v1/{path}", json=body, headers={"Idempotency-Key": path})
        secrets |= {value for name, value in response.json().items() if name in REDACTED_FIELDS}
    with empty_app.database.snapshot() as snapshot:
        stored = str(snapshot.execute(text("SELECT * FROM kept_answers, audit_log")).all())
    assert [secret in stored for secret in secrets] == [False] * 4
    assert all(
        empty_app.http.post("/v1/session", headers=IDEMPOTENCY_HEADERS).cookies for _ in range(2)
    )


def test_stored_response_expires_after_retention(empty_app):
    def post_after_aging(age):
        with empty_app.database.transaction() as connection:
            connection.execute(update(stored_responses).values(created_at=func.now() - age))
            delete_expired_data(connection)
        return empty_app.http.post("/v1/scores", headers=IDEMPOTENCY_HEADERS).json()["id"]

    minute = timedelta(minutes=1)
    assert [
        post_after_aging(age)
        for age in (minute, RESPONSE_RETENTION - minute, RESPONSE_RETENTION + minute)
    ] == [1, 1, 2]


def test_quoted_key_equals_the_bare_key(empty_app):
    keys = ['a "b"', r'"a \"b\""', '"unterminated', "unterminated", '"unterminated']
    responses = [
        empty_app.http.post("/v1/scores", headers={"Idempotency-Key": key}) for key in keys
    ]
    assert [response.json()["id"] for response in responses] == [1, 1, 2, 3, 2]
    assert empty_app.http.post("/v1/scores", headers={"Idempotency-Key": '""'}).status_code == 422
