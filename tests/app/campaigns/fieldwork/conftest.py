"""Fixtures for tests of fieldwork."""

import pytest

from tests.app.fieldwork import create_inspector_client, insert_draft_campaign, post_json


@pytest.fixture
def inspectors(empty_app):
    """Return clients of ana, who has the lead a, and ben, who has b. c is unassigned.

    The customer d is not a lead.
    """
    empty_app.http.post("/v1/customers", json=[{"customer_id": name} for name in "abcd"])
    campaign = insert_draft_campaign(empty_app, [{"customer_id": name} for name in "abc"])
    clients = create_inspector_client(empty_app, "ana"), create_inspector_client(empty_app, "ben")
    post_json(empty_app.http, f"{campaign}/approve")
    for name in ("ana", "ben"):
        post_json(empty_app.http, f"{campaign}/assign", inspectors=[name], customers=[name[0]])
    return clients
