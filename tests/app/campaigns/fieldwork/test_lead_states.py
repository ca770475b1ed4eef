"""Removed, superseded and closed leads, in states, counts, results and the forecast."""

from datetime import timedelta

import pytest

from tests.app.fieldwork import (
    TODAY,
    build_inspection,
    create_inspector_client,
    insert_draft_campaign,
    post_json,
)

YESTERDAY = TODAY - timedelta(1)


@pytest.fixture
def http(empty_app):
    """Return an admin's client. The customers a to d and the inspector ana exist."""
    empty_app.http.post("/v1/customers", json=[{"customer_id": name} for name in "abcd"])
    create_inspector_client(empty_app, "ana")
    return empty_app.http


def start_campaign(harness, customer_ids, **columns):
    """Insert a campaign, plan its leads for ana, and return its API path."""
    url = insert_draft_campaign(
        harness, [{"customer_id": name} for name in customer_ids], **columns
    )
    post_json(harness.http, f"{url}/approve")
    post_json(harness.http, f"{url}/assign", inspectors=["ana"])
    post_json(harness.http, f"{url}/days")
    return url


def list_states(http, url):
    return [lead["state"] for lead in http.get(f"{url}/leads").json()]


def test_forecast_and_counts_omit_removed_leads(empty_app, http):
    forecast = {
        "hits": 1.9,
        "hits_interval": [1.9 - 1.96 * 0.59**0.5, 3],
        "optimistic": True,
        "recovery": 1500,
        "net_value": 270,
        "best_size": 3,
        "profit_curve": [],
    }
    lead_rows = [
        {"customer_id": name, "probability": probability, "expected_recovery": recovery}
        | {"net_value": recovery / 5 - 10}
        for name, probability, recovery in [("a", 0.9, 900), ("b", 0.5, 400), ("c", 0.5, 200)]
    ]
    prices = {"price": 0.2, "visit_cost": 10}
    url = insert_draft_campaign(empty_app, lead_rows, forecast=forecast, prices=prices)
    post_json(http, f"{url}/remove", customers=["a", "b"], reason="Demolished")
    for campaign in (http.get(url).json(), empty_app.run_command("campaign", "report", 1)):
        remaining = campaign["forecast"]
        assert (remaining["hits"], remaining["recovery"], remaining["net_value"]) == (0.5, 200, 30)
        assert (remaining["hits_interval"], campaign["removed_count"]) == ([0, 1], 2)
    text = empty_app.invoke_command("campaign", "report", 1).stdout
    assert ("Campaign 1: 1 of" in text, text.count("Removed: Demolished")) == (True, 2)
    assert empty_app.run_command("campaign", "list")[0]["removed_count"] == 2
    assert [group["leads"] for group in http.get(f"{url}/results").json()["by_source"]] == [1]

    # The visit took place, so the lead counts again everywhere.
    post_json(http, "/v1/inspections", **build_inspection("a", "ntl", campaign_id="1"))
    results = http.get(f"{url}/results").json()
    assert (results["leads"], results["decided"], results["states"]["done"]) == (2, 1, 1)
    remaining = http.get(url).json()["forecast"]
    assert remaining["hits"] == pytest.approx(1.4)
    assert remaining["hits_interval"][0] == pytest.approx(1.4 - 1.96 * 0.34**0.5)


def test_closed_campaign_has_no_planned_leads(empty_app, http):
    url = start_campaign(empty_app, "abc")
    post_json(http, "/v1/inspections", **build_inspection("a", "clean"))
    post_json(http, "/v1/inspections", **build_inspection("b", "no_access"))
    post_json(http, f"{url}/close")
    # A visit for a later campaign is none of this one's.
    start_campaign(empty_app, "c")
    post_json(http, "/v1/inspections", **build_inspection("c", "clean"))
    assert list_states(http, url) == ["done", "unvisited", "unvisited"]
    assert http.get(f"{url}/results").json()["states"] == {"done": 1, "unvisited": 2}


def test_late_outcome_withdraws_the_lead_of_a_newer_campaign(empty_app, http):
    created_at = TODAY - timedelta(5)
    older = start_campaign(empty_app, "abcd", created_at=created_at)
    post_json(http, f"{older}/close")
    corrected = post_json(http, "/v1/inspections", **build_inspection("c", "no_access", YESTERDAY))
    newer = start_campaign(empty_app, "abcd")
    post_json(http, "/v1/tips", customer_id="d", note="A new cable")
    late = post_json(http, "/v1/inspections", **build_inspection("a", "clean", YESTERDAY))
    post_json(http, "/v1/inspections", **build_inspection("b", "no_access", YESTERDAY))
    http.patch(f"/v1/inspections/{corrected['id']}", json={"outcome": "vacant"}).raise_for_status()
    post_json(http, "/v1/inspections", **build_inspection("d", "clean", YESTERDAY))

    assert list_states(http, older) == ["done", "unvisited", "done", "done"]
    assert list_states(http, newer) == ["removed", "planned", "removed", "planned"]
    lead = http.get(f"{newer}/leads", params={"language": "es"}).json()[0]
    assert (lead["removal_cause"], lead["day"]) == ("inspected", None)
    assert lead["removed_reason"].startswith(f"Ya se inspeccionó el {YESTERDAY.day} de ")
    stops = create_inspector_client(empty_app, "ana").get("/v1/my/leads").json()["stops"]
    assert {stop["customer_id"] for stop in stops} == {"b", "d"}
    assert http.get(newer).json()["removed_count"] == 2

    http.delete(f"/v1/inspections/{late['id']}").raise_for_status()
    assert list_states(http, newer)[0] == "planned"


def test_inspection_that_the_campaign_allowed_for_withdraws_no_lead(empty_app, http):
    post_json(http, "/v1/inspections", **build_inspection("a", "ntl"))
    last_visit = {"inspected_on": str(TODAY), "outcome": "ntl", "ntl_type": None}
    lead_rows = [
        {"customer_id": "a", "last_visit": last_visit},
        {"customer_id": "b", "last_visit": None},
    ]
    url = insert_draft_campaign(empty_app, lead_rows, request={"rest_days": 10}, as_of=TODAY)
    post_json(http, "/v1/inspections", **build_inspection("b", "clean", TODAY - timedelta(11)))
    assert list_states(http, url) == ["unassigned", "unassigned"]
