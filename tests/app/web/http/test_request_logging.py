"""Requests and exceptions are logged as JSON lines, with request ids and no customer data."""

import io
import json
import logging

import httpx2
import pytest
from fastapi.testclient import TestClient

from app.core.logging_config import JsonFormatter
from app.records.customers import service

CUSTOMER_ID = "ES0021-ZOE"


@pytest.fixture
def read_log(caplog):
    """Return a function that parses the lines logged so far."""
    handler = logging.StreamHandler(output := io.StringIO())
    handler.setFormatter(JsonFormatter())
    caplog.set_level(logging.INFO, "app")
    logging.getLogger().addHandler(handler)
    yield lambda: [json.loads(line) for line in output.getvalue().splitlines()]
    logging.getLogger().removeHandler(handler)


def test_access_log_has_route_templates_and_no_customer_data(empty_app, read_log):
    responses = [
        empty_app.http.put(f"/v1/customers/{CUSTOMER_ID}", json={"name": "Zoe"}),
        empty_app.http.get(f"/v1/readings?customer_id={CUSTOMER_ID}"),
        empty_app.http.post("/v1/readings", json={"customer_id": CUSTOMER_ID, "period_end": "Zoe"}),
        empty_app.http.get(f"/console/customer?id={CUSTOMER_ID}"),
        empty_app.http.get(f"/console/{CUSTOMER_ID}"),
        empty_app.http.request("ZOE", f"/{CUSTOMER_ID}"),
    ]
    assert [(line["method"], line["route"], line["status"]) for line in read_log()] == [
        ("PUT", "/v1/customers/{customer_id}", 200),
        ("GET", "/v1/readings", 200),
        ("POST", "/v1/readings", 422),
        ("GET", "/console/customer", 200),
        ("GET", "other", 404),
        ("other", "other", 404),
    ]
    ids = [response.headers["x-request-id"] for response in responses]
    assert [line["request_id"] for line in read_log()] == ids
    assert len(set(ids)) == len(ids)
    assert read_log()[0]["key_id"] == 1
    assert "zoe" not in f"{read_log()}{empty_app.http.get('/metrics').text}".lower()


def test_client_request_id_is_kept_only_if_valid(empty_app):
    for request_id, is_kept in [("trace-1.a:b", True), ('a" b', False), ("a" * 129, False)]:
        response = empty_app.http.get("/healthz", headers={"X-Request-ID": request_id})
        assert (response.headers["x-request-id"] == request_id) == is_kept


def test_internal_error_has_one_request_id_in_response_and_log(empty_app, read_log, monkeypatch):
    monkeypatch.setattr(service, "list_customers", lambda *_: {}[CUSTOMER_ID])
    client = TestClient(
        empty_app.app, headers=empty_app.http.headers, raise_server_exceptions=False
    )
    response = client.get("/v1/customers")
    (line,) = read_log()
    assert (line["level"], line["status"]) == ("error", 500)
    assert line["request_id"] == response.headers["x-request-id"]


def test_exception_log_omits_messages_and_arguments(read_log):
    try:
        try:
            int(CUSTOMER_ID)
        except ValueError as error:
            raise KeyError(CUSTOMER_ID) from error
    except KeyError:
        logging.getLogger("library").exception("Cannot take %s", CUSTOMER_ID)
    (line,) = read_log()
    assert line["event"] == "Cannot take %s"
    assert [error["type"] for error in line["errors"]] == ["KeyError", "ValueError"]
    assert "test_exception_log_omits" in line["errors"][0]["stack"][0]
    assert CUSTOMER_ID not in str(line)


@pytest.mark.slow
def test_server_process_writes_only_json_lines(empty_app, capfd):
    with empty_app.start_process("serve", "--port=0", "--no-worker") as server:
        url = f"{server.announcement['url']}/v1/customers/{CUSTOMER_ID}"
        response = httpx2.get(url, headers=dict(empty_app.http.headers), trust_env=False)
    output = capfd.readouterr().err
    (line,) = map(json.loads, output.splitlines())
    assert (line["request_id"], line["status"]) == (response.headers["x-request-id"], 404)
    assert CUSTOMER_ID not in output
