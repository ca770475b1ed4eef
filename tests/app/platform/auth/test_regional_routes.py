"""Every route of the API and the console, called with keys that are limited to one region."""

import re

import pytest
from sqlalchemy import text

from app.db.database import metadata
from tests.app.harness import AppHarness
from tests.app.openapi import build_unknown_id_request, list_route_policies
from tests.app.platform.auth.regional_data import (
    KEY_REGION,
    MARKER,
    UNKNOWN_SUBJECT,
    WRITES,
    build_read_paths,
    build_read_queries,
    load_regions,
)

POLICIES = list_route_policies()
SCOPED_ROUTES = {route for route, policy in POLICIES.items() if policy["x-regions"] == "scoped"}
READ_ROUTES = sorted(route for route in SCOPED_ROUTES if route.startswith("GET"))
# These compare a customer with the whole population, or need a model. See `test_regions.py`.
SCORE_ROUTES = {"GET /v1/customers/{customer_id}/score", "GET /console/parts/timeline"}
# Slow pages that have no controls.
REPORTS = {
    "GET /console/parts/health",
    "GET /console/parts/data-report",
    "GET /console/models/compare",
}


@pytest.fixture(scope="module")
def template(create_database, migrated_database, tmp_path_factory):
    with create_database(template=migrated_database) as database:
        harness = AppHarness(database, tmp_path_factory.mktemp("regions"))
        subjects = load_regions(harness)
        harness.run_job(harness.http.post("/v1/campaigns", json={"size": 4, "name": "All"}))
        yield database, subjects


@pytest.fixture
def regional_app(create_database, template, tmp_path):
    """A harness with `own`, `other` and `shared_id`, and `clients` of the own region by role."""
    with create_database(template=template[0]) as database:
        harness = AppHarness(database, tmp_path)
        harness.own, harness.other, harness.shared_id = template[1]
        harness.clients = {
            "analyst": harness.create_client("analyst", regions=[KEY_REGION]),
            "inspector": harness.create_client("inspector", "own-inspector", [KEY_REGION]),
        }
        yield harness


def iter_reads(harness, subject):
    """Yield the role, route, path and query of each read about `subject`."""
    for route in READ_ROUTES:
        for role in harness.clients.keys() & POLICIES[route]["x-roles"]:
            for query in build_read_queries(route, POLICIES[route]["query"], subject):
                for path in build_read_paths(route, subject):
                    yield role, route, path, query


def send_write(client, route, subject):
    method, template = route.split()
    arguments = WRITES[route](subject)
    response = client.request(
        method, template.format(**subject | arguments.pop("path", {})), **arguments
    )
    client.cookies.clear()
    return response


def mask_subject(response, subject):
    """Return the status and the body, without the ids of `subject`, which it may echo."""
    body = response.text
    for name, value in sorted(subject.items(), key=lambda item: -len(str(item[1]))):
        body = body.replace(str(value), name)
    return response.status_code, mask_times(body)


def mask_times(body):
    # A change cursor encodes a point in time too.
    body = re.sub(r'"change_cursor":"[^"]*"', "CURSOR", body)
    return re.sub(r"\d\d:\d\d(:[\d.]+)?", "TIME", body)


def dump_other_region(harness):
    """Return every row of every table that has the marker or belongs to the other region."""
    rows = {}
    with harness.database.snapshot() as snapshot:
        other_nos = f"(SELECT customer_no FROM customer_numbers WHERE customer_id ~ '{MARKER}')"
        for name, table in metadata.tables.items():
            condition = f"row::text ~* '{MARKER}|{harness.other['visit_id']}'"
            if "customer_no" in table.c:
                condition += f" OR customer_no IN {other_nos}"
            if name not in ("audit_log", "inspection_submissions", "webhook_deliveries"):
                query = f"SELECT row::text FROM {name} AS row WHERE {condition} ORDER BY 1"
                rows[name] = snapshot.scalars(text(query)).all()
    for path in (f"/v1/inspections/{harness.other['pending_key']}", "/v1/exports/readings"):
        rows[path] = [line for line in harness.http.get(path).text.split("\n") if MARKER in line]
    return rows


def delete_other_region(harness):
    with harness.database.transaction() as connection:
        other_ids = f"SELECT customer_id FROM customer_numbers WHERE customer_id ~ '{MARKER}'"
        connection.execute(text(f"DELETE FROM campaigns WHERE name = '{MARKER}'"))
        for table in reversed(metadata.sorted_tables):
            if table.name not in ("campaigns", "audit_log"):
                condition = f"row::text ~* '{MARKER}'"
                connection.execute(text(f"DELETE FROM {table.name} AS row WHERE {condition}"))
        assert connection.scalars(text(other_ids)).all() == []


def list_submittable_forms(html):
    """Return the start tags of the forms in `html` that have a button."""
    forms = re.findall(r"(<form[^>]*>)(.*?)</form>", html, re.DOTALL)
    return [tag for tag, content in forms if "<button" in content]


def list_refused_targets(html, role, *, is_regional):
    """Return the links, fragments and forms in `html` whose route refuses such a caller."""
    allowed_routes = [
        re.sub(r"\{\w+\}", "[^/]+", route)
        for route, policy in POLICIES.items()
        if role in policy["x-roles"] and (route in SCOPED_ROUTES or not is_regional)
    ]
    links = re.findall(r'(?:href|data-part|action)="(/(?:v1|console(?!/static))/[^"?#]*)', html)
    endpoints = re.findall(r'data-send="([^"?]+)', "".join(list_submittable_forms(html)))
    targets = {*(f"GET {link}" for link in links), *endpoints}
    assert "DELETE /v1/session" in targets
    return {target for target in targets if not re.fullmatch("|".join(allowed_routes), target)}


def test_console_offers_a_viewer_no_write(regional_app):
    viewer = regional_app.create_client("viewer")
    subject = regional_app.own | {"model_id": 1}
    html = ""
    for route, policy in POLICIES.items():
        if (
            route.startswith("GET /console")
            and "viewer" in policy["x-roles"]
            and route not in REPORTS
        ):
            query = build_read_queries(route, policy["query"], subject)[0]
            for path in build_read_paths(route, subject):
                html += viewer.get(path, params=query).text
    assert list_refused_targets(html, "viewer", is_regional=False) == set()
    # A form that a page's own script submits has an id, and no action.
    forms = list_submittable_forms(html)
    assert [form for form in forms if " id=" in form and " action=" not in form] == []


def test_every_other_route_refuses_a_regional_caller(regional_app):
    assert WRITES.keys() == SCOPED_ROUTES - set(READ_ROUTES)
    for route in [*POLICIES.keys() - SCOPED_ROUTES, "GET /metrics"]:
        response = regional_app.clients["analyst"].request(*build_unknown_id_request(route))
        assert response.status_code == 403, route
    response = regional_app.clients["analyst"].get("/v1/exports/supplies")
    assert f"limited to {KEY_REGION}" in response.json()["detail"]


def test_reads_do_not_depend_on_the_other_region(regional_app):
    """Neither rows nor aggregates: the responses are the same once the region is deleted."""
    shared = regional_app.own | {"campaign_id": regional_app.shared_id}
    reads = [*iter_reads(regional_app, regional_app.own)]
    reads += [read for read in iter_reads(regional_app, shared) if read not in reads]

    def read_all():
        bodies = {}
        for role, route, path, query in reads:
            response = regional_app.clients[role].get(path, params=query)
            name = role, path, str(query)
            assert MARKER not in response.text.lower(), name
            # `history` does not apply to consumption.
            if route not in SCORE_ROUTES and not ("consumption" in path and query):
                assert response.is_success, (name, response.text)
                bodies[name] = mask_times(response.text)
        return bodies

    # An unrestricted caller goes first, and so fills the process's caches.
    for path in ("/console/", "/console/parts/filters?utility=electricity"):
        regional_app.http.get(path).raise_for_status()
    before = read_all()
    pages = (
        body for (role, path, _), body in before.items() if role == "analyst" and "/console" in path
    )
    assert list_refused_targets("".join(pages), "analyst", is_regional=True) == set()
    assert MARKER in regional_app.http.get("/console/parts/filters?utility=electricity").text
    delete_other_region(regional_app)
    after = read_all()
    for name, body in before.items():
        assert body == after[name], name
    # Nothing of the own region is missing. An admin's jobs and campaigns cover more than it.
    for (role, path, query), body in before.items():
        is_list = (role, query) == ("analyst", "{}") and re.fullmatch(r"/v1/(exports/)?[^/]+", path)
        if is_list and path not in ("/v1/jobs", "/v1/campaigns"):
            assert body == mask_times(regional_app.http.get(path).text), path


def test_the_other_region_looks_like_unknown_ids_and_never_changes(regional_app):
    other, clients = regional_app.other, regional_app.clients
    expected_rows = dump_other_region(regional_app)

    def assert_indistinguishable(name, other_response, unknown_response):
        actual = mask_subject(other_response, other)
        assert actual == mask_subject(unknown_response, UNKNOWN_SUBJECT), name
        assert actual[0] < 500, name

    unknown_reads = iter_reads(regional_app, UNKNOWN_SUBJECT)
    for (role, _, path, query), unknown in zip(
        iter_reads(regional_app, other), unknown_reads, strict=True
    ):
        if (path, query) != unknown[2:]:
            other_response = clients[role].get(path, params=query)
            unknown_response = clients[role].get(unknown[2], params=unknown[3])
            assert_indistinguishable((role, path, query), other_response, unknown_response)
    # The other region's ids, by themselves and within a campaign that the caller can see.
    for campaign in ({}, {"campaign_id": regional_app.shared_id}):
        lead_ids = {"lead_id": f"{MARKER}-9"} if campaign else {}
        for route in WRITES:
            for role in clients.keys() & POLICIES[route]["x-roles"]:
                # An inspector's unknown customer is stored for review. See `test_regions.py`.
                if (role, route) == ("inspector", "POST /v1/inspections"):
                    continue
                if campaign and "{campaign_id}" not in route:
                    continue
                subject = other | lead_ids
                actual, expected = (
                    mask_subject(send_write(clients[role], route, ids | campaign), ids)
                    for ids in (subject, UNKNOWN_SUBJECT)
                )
                assert (actual, actual[0] < 500) == (expected, True), (role, route)
    for route in WRITES:
        role = "analyst" if "analyst" in POLICIES[route]["x-roles"] else "inspector"
        response = send_write(clients[role], route, regional_app.own)
        assert response.is_success, (route, response.text)
        assert MARKER not in response.text.lower(), route
    assert dump_other_region(regional_app) == expected_rows
