"""Invalid requests and internal errors get problem details (RFC 9457)."""

import pytest
from fastapi.testclient import TestClient

from app.records.customers import service
from tests.app.harness import AppHarness

JSON_HEADERS = {"Content-Type": "application/json"}
READING = '{"customer_id": "1", "period_end": "2024-01-31", %s}'
INVALID_BODIES = {
    "nan": READING % '"consumption": NaN',
    "overflow": READING % '"consumption": 1e999',
    "infinite_attribute": READING % '"consumption": 1, "custom": Infinity',
    "nested_attribute": READING % '"consumption": 1, "custom": {"a": 1}',
    "nul_in_column": READING % '"consumption": 1, "meter_id": "a\\u0000"',
    "nul_in_attribute": READING % '"consumption": 1, "custom": "a\\u0000"',
    "nul_in_name": READING % '"consumption": 1, "a\\u0000": 1',
    "long_id": READING.replace('"1"', f'"{"9" * 5000}"') % '"consumption": 1',
    "truncated": '{"customer_id": ',
    "empty": "",
    "null": "null",
    "nested_list": "[[]]",
    "invalid_utf8": b"\xff\xfe\xfd",
    "deep_nesting": "[" * 5000,
}


@pytest.fixture(scope="module")
def client(create_database, migrated_database, tmp_path_factory):
    """An admin's client on one empty database, for requests that store nothing."""
    with create_database(template=migrated_database) as database:
        yield AppHarness(database, tmp_path_factory.mktemp("errors")).http


def assert_problem(response, expected_status):
    assert response.headers["content-type"] == "application/problem+json", response.text
    assert response.json()["status"] == response.status_code == expected_status
    assert response.json()["detail"]


@pytest.mark.parametrize("body", INVALID_BODIES.values(), ids=INVALID_BODIES)
def test_invalid_body_is_422(client, body):
    assert_problem(client.post("/v1/readings", content=body, headers=JSON_HEADERS), 422)
    assert client.get("/v1/readings").json()["items"] == []


@pytest.mark.parametrize(("body", "row"), [({}, 1), ([{"region": "South"}, {"region": None}], 2)])
def test_empty_record_is_rejected_without_required_fields(client, body, row):
    assert f"Row {row} is empty" in client.post("/v1/areas", json=body).json()["detail"]


@pytest.mark.parametrize(
    ("method", "path", "expected_status"),
    [
        ("GET", "/unknown", 404),
        ("GET", "/v1/jobs/1", 404),
        ("GET", "/v1/exports/meters", 422),
        ("DELETE", "/v1/readings", 405),
        ("GET", f"/v1/jobs/{10**30}", 422),
        ("DELETE", f"/v1/keys/{10**30}", 422),
        pytest.param("GET", f"/v1/customers/{'9' * 5000}", 404, id="long_id"),
        ("GET", "/v1/customers/a%00", 422),
        ("GET", "/v1/inspections/a%00", 422),
        ("GET", "/v1/readings?customer_id=a%00", 422),
    ],
)
def test_invalid_url_is_a_problem(client, method, path, expected_status):
    assert_problem(client.request(method, path), expected_status)


def test_internal_error_hides_its_cause(client, monkeypatch):
    monkeypatch.setattr(service, "list_customers", lambda *_: {}["secret"])
    non_raising = TestClient(client.app, headers=client.headers, raise_server_exceptions=False)
    response = non_raising.get("/v1/customers")
    assert_problem(response, 500)
    assert "secret" not in response.text
