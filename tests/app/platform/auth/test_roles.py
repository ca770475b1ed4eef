"""Each route allows exactly the roles listed here."""

import pytest
from fastapi.testclient import TestClient

from app.platform.sessions.service import derive_csrf_token
from app.web.http.cookies import CSRF_HEADER, SESSION_COOKIE
from tests.app.openapi import build_unknown_id_request, list_route_roles

PUBLIC_ROUTES = {
    *("GET /", "GET /healthz", "GET /readyz", "GET /openapi.json", "GET /docs"),
    *("GET /docs/oauth2-redirect", "GET /console/sign-in", "POST /console/sign-in"),
    *("GET /console/sso", "GET /console/sso/callback"),
}
ALL_ROLE_ROUTES = {
    *("POST /v1/inspections", "PUT /v1/inspections/{key}", "GET /v1/inspections/{key}/history"),
    *("GET /v1/inspections/{key}/photos", "POST /v1/inspections/{key}/photos"),
    *("PATCH /v1/inspections/{key}", "GET /v1/photos/{photo_id}", "GET /v1/findings"),
    "DELETE /v1/photos/{photo_id}",
    *("POST /v1/session", "DELETE /v1/session", "GET /console/"),
}
INSPECTOR_ROUTES = {
    *("GET /v1/my/leads", "GET /v1/my/worklist", "GET /v1/my/worklist/revision"),
    *("GET /v1/premises", "GET /console/field", "GET /console/field-assets.js"),
}
ANALYST_ROUTES = {
    *("POST /v1/campaigns/{campaign_id}/approve", "POST /v1/imports/{import_id}/undo"),
    *("POST /v1/models/{model_id}/activate", "POST /v1/models/rollback"),
    *("PUT /v1/findings/{finding}", "DELETE /v1/findings/{finding}"),
    *("PUT /v1/statuses/{status}", "DELETE /v1/statuses/{status}"),
    *("POST /v1/oracle/rules", "DELETE /v1/oracle/rules/{name}"),
    *("POST /v1/oracle/rules/{name}/enable", "POST /v1/oracle/rules/{name}/disable"),
    *("PUT /v1/schedules/{name}", "DELETE /v1/schedules/{name}", "PUT /v1/prices/{utility}"),
    *("DELETE /v1/tips/{tip_id}", "DELETE /v1/do-not-visit/{customer_id}"),
    *("POST /v1/inspections/{key}/accept", "POST /v1/inspections/{key}/reject"),
    *("POST /v1/schedules/{name}/pause", "POST /v1/schedules/{name}/resume"),
    *("GET /console/schedule", "GET /console/rule", "GET /console/parts/candidates"),
    "POST /v1/inspection-reviews",
    *("POST /v1/inspections/{key}/back-bill/accept", "PUT /v1/back-bill-settings/{utility}"),
}
ADMIN_ROUTES = {
    *("GET /v1/keys", "POST /v1/keys", "DELETE /v1/keys/{key_id}", "POST /v1/keys/{key_id}/link"),
    *("GET /v1/webhooks", "POST /v1/webhooks", "DELETE /v1/webhooks/{webhook_id}"),
    *("GET /v1/webhooks/{webhook_id}/deliveries", "POST /v1/webhooks/{webhook_id}/retry"),
    *("GET /v1/customers/{customer_id}/export", "POST /v1/customers/{customer_id}/erase"),
    *("GET /v1/audit", "GET /console/keys", "GET /v1/users"),
    *("POST /v1/users/{user_id}/block", "POST /v1/users/{user_id}/unblock"),
}
AUTHORIZED_ROUTES = list_route_roles().keys() - PUBLIC_ROUTES
WRITE_ROUTES = {
    route for route in AUTHORIZED_ROUTES if not route.startswith("GET") and "/session" not in route
}
# Reads that the rest of the office may make, and a viewer may not.
CONFIDENTIAL_ROUTES = {"GET /v1/tips", "GET /v1/imports/{import_id}/rejects", "GET /metrics"}
CONFIDENTIAL_ROUTES |= {"GET /console/tips"}
# Pages that hold only a form.
WRITE_ROUTES |= {"GET /console/outcomes/new"} | ANALYST_ROUTES
FORBIDDEN_ROUTES = {
    "admin": INSPECTOR_ROUTES,
    "analyst": INSPECTOR_ROUTES | ADMIN_ROUTES,
    "integrator": INSPECTOR_ROUTES | ADMIN_ROUTES | ANALYST_ROUTES,
    "viewer": INSPECTOR_ROUTES | ADMIN_ROUTES | WRITE_ROUTES | CONFIDENTIAL_ROUTES,
    "inspector": AUTHORIZED_ROUTES - ALL_ROLE_ROUTES - INSPECTOR_ROUTES,
}


def get_statuses(client, routes):
    with client:
        return {
            route: client.request(*build_unknown_id_request(route)).status_code
            for route in sorted(routes)
        }


@pytest.mark.parametrize(
    "headers", [{}, {"Authorization": "Bearer wrong"}, {"Cookie": f"{SESSION_COOKIE}=wrong"}]
)
def test_every_route_needs_a_valid_key(empty_app, headers):
    assert len(AUTHORIZED_ROUTES) > 100
    statuses = get_statuses(TestClient(empty_app.app, headers=headers), AUTHORIZED_ROUTES)
    assert statuses == dict.fromkeys(AUTHORIZED_ROUTES, 401)


@pytest.mark.parametrize("role", FORBIDDEN_ROUTES)
def test_routes_allow_and_document_exactly_their_roles(empty_app, role):
    statuses = get_statuses(empty_app.create_client(role), AUTHORIZED_ROUTES)
    assert {route for route, status in statuses.items() if status == 403} == FORBIDDEN_ROUTES[role]
    assert {route for route, status in statuses.items() if status == 401 or status >= 500} == set()
    documented = {
        route for route, roles in list_route_roles().items() if roles and role not in roles
    }
    assert documented == FORBIDDEN_ROUTES[role] - {"GET /metrics"}


CONFIDENTIAL_ROUTES |= {"GET /console/tips"}
# Pages that hold only a form.
WRITE_ROUTES |= {"GET /console/outcomes/new"} | ANALYST_ROUTES


def test_session_has_the_role_of_its_key(empty_app):
    session = empty_app.create_client("inspector").post("/v1/session").cookies[SESSION_COOKIE]
    headers = {"Cookie": f"{SESSION_COOKIE}={session}", CSRF_HEADER: derive_csrf_token(session)}
    browser = TestClient(empty_app.app, headers=headers)
    assert browser.get("/v1/findings").status_code == 200
    assert set(get_statuses(browser, FORBIDDEN_ROUTES["inspector"]).values()) == {403}
