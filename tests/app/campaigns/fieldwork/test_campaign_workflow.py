"""A campaign from draft to closed, with its outcomes used by the next training."""

import pytest

from tests.app.fieldwork import (
    PNG,
    TODAY,
    TOMORROW,
    build_inspection,
    create_inspector_client,
    post_json,
)


def get_stops(client, day=TODAY):
    return client.get("/v1/my/leads", params={"day": str(day)}).json()["stops"]


@pytest.mark.slow
def test_campaign_workflow_adds_labels_to_the_next_training(trained_app):
    office = trained_app.create_client("analyst")
    ana = create_inspector_client(trained_app, "ana")
    ben = create_inspector_client(trained_app, "ben")
    created = trained_app.run_job(office.post("/v1/campaigns", json={"size": 9}))["result"]
    campaign_url = f"/v1/campaigns/{created['campaign_id']}"
    leads = office.get(f"{campaign_url}/report").json()["leads"]
    assert created["status"] == "draft"

    assert post_json(office, f"{campaign_url}/approve")["approved_by"] == "analyst"
    post_json(
        office, f"{campaign_url}/remove", customers=[leads[0]["customer_id"]], reason="Demolished"
    )
    assert len(post_json(office, f"{campaign_url}/assign", inspectors=["ana", "ben"])) == 8
    assert office.get(campaign_url).json()["status"] == "in_field"
    post_json(office, f"{campaign_url}/days", stops=3)
    assert [len(get_stops(client)) for client in (ana, ben)] == [3, 3]
    no_access_id, loss_id, corrected_id = (stop["customer_id"] for stop in get_stops(ana))

    post_json(ana, "/v1/inspections", **build_inspection(no_access_id, "no_access"))
    hit = post_json(ana, "/v1/inspections", **build_inspection(loss_id, "ntl", ntl_type="BM"))
    office.patch(f"/v1/inspections/{hit['id']}", json={"recovered": 900}).raise_for_status()
    photo = ana.post(f"/v1/inspections/{hit['id']}/photos", files={"file": PNG}).json()
    assert office.get(f"/v1/photos/{photo['id']}").content == PNG
    incorrect = post_json(ana, "/v1/inspections", **build_inspection(corrected_id, "ntl"))
    ana.put(
        f"/v1/inspections/{incorrect['id']}", json=build_inspection(corrected_id, "clean")
    ).raise_for_status()
    assert [stop["state"] for stop in get_stops(ana)] == ["revisit", "done", "done"]
    assert office.get(f"{campaign_url}/results").json()["decided"] == 2

    assert get_stops(ana, TOMORROW)[-1]["customer_id"] == no_access_id
    planned = post_json(office, f"{campaign_url}/days", stops=5, inspector="ana")
    assert {lead["customer_id"]: lead["day"] for lead in planned}[no_access_id] == str(TOMORROW)
    post_json(ana, "/v1/inspections", **build_inspection(no_access_id, "clean", TOMORROW))

    assert post_json(office, f"{campaign_url}/close")["status"] == "closed"
    assert get_stops(ben) == []
    results = office.get(f"{campaign_url}/results").json()
    counts = [results[name] for name in ("leads", "visits", "decided", "hits", "recovered")]
    assert counts == [8, 4, 3, 1, 900]
    assert results["interval"][0] < results["hit_rate"] == 1 / 3 < results["interval"][1]
    assert office.get(f"{campaign_url}/report").json()["leads"] == leads

    before = trained_app.run_command("models", "show")["card"]["data"]
    request = {"booster": "catboost", "resampling": "none", "single_model": True}
    assert trained_app.run_job(office.post("/v1/models", json=request))["status"] == "succeeded"
    after = trained_app.run_command("models", "show")["card"]["data"]
    assert (after["visits"] - before["visits"], after["losses"] - before["losses"]) == (3, 1)
