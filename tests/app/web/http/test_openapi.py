"""The OpenAPI document, its documentation page, and a Schemathesis smoke test of every route.

No worker runs, so no webhook that these tests register is ever sent.
"""

import re

import schemathesis
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, Phase, given, seed, settings, strategies
from schemathesis import GenerationMode
from schemathesis.specs.openapi import checks
from sqlalchemy import text

from tests.app.fieldwork import (
    build_inspection,
    create_inspector_client,
    insert_draft_campaign,
    post_json,
)
from tests.app.openapi import get_openapi_schema

# Few and seeded, to be quick and repeatable. Raise it for a real fuzzing run.
EXAMPLES_PER_OPERATION = 3
CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def test_generated_requests_get_responses_that_match_the_schema(empty_app):
    empty_app.import_records("customers", "customer_id\n0\n007")
    insert_draft_campaign(empty_app, [{"customer_id": "0"}, {"customer_id": "007"}])
    create_inspector_client(empty_app, "ana")
    with empty_app.database.transaction() as connection:
        # Generated requests revoke small key ids, so the clients' keys get large ones.
        connection.execute(text("ALTER TABLE api_keys ALTER id RESTART 1234567"))
    post_json(
        empty_app.http, "/v1/inspections", **build_inspection("007", "clean", inspection_id="0")
    )
    clients = {"admin": empty_app.http, "inspector": create_inspector_client(empty_app, "ana")}
    operations = [
        result.ok()
        for result in schemathesis.openapi.from_dict(get_openapi_schema()).get_all_operations()
    ]
    assert len(operations) > 90
    for operation in operations:
        role, *_ = operation.definition.raw.get("x-roles", ["admin"])
        mode_strategies = (operation.as_strategy(generation_mode=mode) for mode in GenerationMode)
        send_generated_requests(clients[role], strategies.one_of(*mode_strategies))
    assert empty_app.http.get("/v1/jobs").status_code == 200, "The admin key was revoked."


def send_generated_requests(client, cases):
    @seed(0)
    @settings(
        max_examples=EXAMPLES_PER_OPERATION,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(cases)
    def send_request(case):
        # The first request of a kind may compile kernels.
        case.call_and_validate(
            app=client.app, headers=dict(client.headers), checks=CHECKS, timeout=120
        )

    send_request()


def test_probes_and_documentation_need_no_key(empty_app):
    for path in ("/healthz", "/readyz", "/openapi.json", "/docs"):
        assert TestClient(empty_app.app).get(path).status_code == 200


def test_documentation_page_loads_no_external_resource(empty_app):
    page = empty_app.http.get("/docs").text
    assert not re.search(r"//\w", page)
    links = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert {empty_app.http.get(link).status_code for link in links} == {200}


def test_schema_class_names_are_unique():
    """FastAPI qualifies duplicate names by module, as in `app__records__schemas__Area`."""
    schemas = get_openapi_schema()["components"]["schemas"]
    assert [name for name in schemas if re.search(r"(app|models)__", name)] == []
    assert [schema["title"] for schema in schemas.values()] == list(schemas)


def test_schema_examples_are_accepted_by_their_routes(empty_app):
    schema = get_openapi_schema()
    example_count = 0
    empty_app.http.put("/v1/customers/007", json={})
    inspection = build_inspection("007", "clean", "2024-01-01", inspection_id="007")
    for template, methods in schema["paths"].items():
        path = re.sub("{.*}", "007", template.replace("{utility}", "gas"))
        for method, operation in methods.items():
            for name in set(re.findall(r"schemas/([\w-]+)", str(operation.get("requestBody")))):
                for example in schema["components"]["schemas"][name].get("examples", ()):
                    empty_app.http.post("/v1/inspections", json=inspection)
                    response = empty_app.http.request(method, path, json=example)
                    assert response.is_success, (method, path, response.text)
                    example_count += 1
    assert example_count >= 8
