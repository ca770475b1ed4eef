"""Campaign results and selection rates."""

import pytest

from tests.app.fieldwork import build_inspection, insert_draft_campaign

PRICES = {"price": 0.2, "collection_rate": 0.5, "visit_cost": 10}


@pytest.fixture
def district_app(empty_app):
    """200 customers in ten districts, whose income rises with their number."""
    ids = [str(number) for number in range(200)]
    customers = [
        {"customer_id": name, "district": f"D{int(name) // 20}", "tariff": "AB"[int(name) % 2]}
        for name in ids
    ]
    empty_app.import_records(
        "customers", [*customers, {"customer_id": "no readings", "district": "D0"}]
    )
    empty_app.import_records(
        "areas", [{"district": f"D{index}", "income": 1000 * (index + 1)} for index in range(10)]
    )
    empty_app.import_records(
        "readings",
        [{"customer_id": index, "period_end": "2024-12-31", "consumption": 1} for index in ids],
    )
    return empty_app


def test_results_include_prediction_lift_and_selection_rates(district_app):
    targeted = [
        {"customer_id": str(index), "source": "model", "probability": 0.6} for index in range(22)
    ]
    random = [
        {"customer_id": str(index), "source": "random", "probability": 0.1}
        for index in range(50, 200, 15)
    ]
    path = insert_draft_campaign(district_app, targeted + random, prices=PRICES)
    outcomes = ["ntl"] * 10 + ["clean"] * 10 + ["no_access", "vacant", "ntl"] + ["clean"] * 9
    inspections = [
        build_inspection(lead["customer_id"], outcome)
        for lead, outcome in zip(targeted + random, outcomes, strict=True)
    ]
    inspections[0] |= {"recovered": 5000, "finding": "voltage bridge"}
    district_app.http.post("/v1/inspections", json=inspections).raise_for_status()

    results = district_app.http.get(f"{path}/results", params={"by": "Income"}).json()
    assert results == district_app.run_command("campaign", "results", 1, by="income")
    assert (results["hits"], results["decided"], results["hits_without_recovery"]) == (11, 30, 10)
    assert results["predicted"] == pytest.approx(13 / 30)
    assert (results["revenue"], results["cost"], results["net_value"]) == (500, 320, 180)
    assert results["lift"]["interval"][0] < results["lift"]["ratio"] == 5
    assert [(group["ntl_type"], group["hits"]) for group in results["by_type"]] == [
        ("BM", 1),
        (None, 10),
    ]
    assert [group["hit_rate"] for group in results["by_source"]] == [0.5, 0.1]

    groups = results["by"]["groups"]
    assert [group["customers"] for group in groups] == [40] * 5
    assert (groups[0]["selection_rate"], groups[0]["hit_rate"]) == (22 / 40, 0.5)
    assert results["by"]["leans_on"] == "1000 to 2000 (the lowest)"
    assert (
        "20% of the customers and 69% of the leads"
        in district_app.invoke_command("campaign", "results", 1, by="income").stdout
    )
    for attribute in ("tariff", "contract_start", "meter_type"):
        assert (
            district_app.run_command("campaign", "results", 1, by=attribute)["by"]["leans_on"]
            is None
        )
    assert "income" in district_app.run_failing_command("campaign", "results", 1, by="name")


def test_undefined_statistics_are_null(district_app):
    path = insert_draft_campaign(district_app, [{"customer_id": "1"}, {"customer_id": "2"}])
    assert district_app.http.get(f"{path}/results").json()["hit_rate"] is None
    district_app.http.post("/v1/inspections", json=build_inspection("1", "ntl"))
    results = district_app.http.get(f"{path}/results").json()
    statistics = [results[name] for name in ("hit_rate", "predicted", "lift", "net_value")]
    assert statistics == [1, None, None, None]


def test_small_group_is_not_reported_as_overselected(district_app):
    insert_draft_campaign(district_app, [{"customer_id": "1"}, {"customer_id": "2"}])
    assert (
        district_app.run_command("campaign", "results", 1, by="district")["by"]["leans_on"] is None
    )
