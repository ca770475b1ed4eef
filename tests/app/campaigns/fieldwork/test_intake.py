"""Which of an inspector's outcomes are accepted, and which columns they can write."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from app.campaigns.fieldwork import triage
from app.modeling.training.dataset import load_labelled_inspections
from app.records.snapshot import CustomerSnapshot
from tests.app.fieldwork import (
    TODAY,
    TOMORROW,
    build_inspection,
    create_inspector_client,
    post_json,
)

URL = "/v1/inspections"


def build_outcomes(customer_id, count, prefix=""):
    return [
        build_inspection(customer_id, "ntl", inspection_id=f"{prefix}{index}")
        for index in range(count)
    ]


def post_list(client, outcomes):
    """Return the `accepted`, `pending` and `unchanged` counts."""
    result = client.post(URL, json=outcomes).raise_for_status().json()
    return result["accepted"], result["pending"], result["unchanged"]


def post_status(client, outcome):
    return post_json(client, URL, **outcome)["review_status"]


def test_outcomes_over_quota_affect_neither_training_nor_eligibility(trained_app):
    def count_labels():
        with trained_app.database.snapshot() as snapshot:
            customers = CustomerSnapshot(trained_app.database, snapshot, "electricity")
            return load_labelled_inspections(customers, None).height

    customer_ids = trained_app.export_table("export", "customers")["customer_id"].unique().sort()
    ana = create_inspector_client(trained_app, "ana")
    label_count = count_labels()
    losses = [
        build_inspection(customer_id, "ntl", "2024-11-05", utility="electricity")
        for customer_id in customer_ids[:1000]
    ]
    assert post_list(ana, losses) == (50, 950, 0)
    assert post_list(
        ana, [build_inspection(customer_id, "clean") for customer_id in customer_ids[:5000]]
    ) == (
        0,
        5000,
        0,
    )
    assert count_labels() == label_count + 50
    campaign = trained_app.run_command("campaign", "create", size=5)
    assert len(campaign["leads"]) == 5
    assert campaign["counts"]["eligible"] > 4000


def test_quota_is_per_inspector_and_day_and_exempts_leads(empty_app, inspectors, monkeypatch):
    ana, ben = inspectors
    outcomes = build_outcomes("d", 52)
    assert post_list(
        ana, [build_inspection("b", "ntl"), build_inspection("x", "ntl"), *outcomes[:49]]
    ) == (49, 2, 0)
    assert post_list(ana, outcomes) == (1, 2, 49)
    assert post_list(ana, outcomes) == (0, 0, 52)
    assert post_list(ana, []) == (0, 0, 0)
    # Neither a correction, a voiding nor another key of the name resets the quota.
    ana.patch(f"{URL}/0", json={"inspected_on": "2024-01-01"}).raise_for_status()
    empty_app.http.delete(f"{URL}/1").raise_for_status()
    assert (
        post_status(create_inspector_client(empty_app, "ana"), build_inspection("d", "vacant"))
        == "pending"
    )
    assert post_status(ana, build_inspection("a", "ntl", "2019-01-01")) == "pending"
    assert [post_status(ana, build_inspection(lead, "ntl")) for lead in "ac"] == [
        "accepted",
        "accepted",
    ]
    assert post_status(ana, build_inspection("c", "ntl", inspection_id="second")) == "pending"
    post_json(empty_app.http, "/v1/campaigns/1/close")
    assert (
        post_status(ana, build_inspection("a", "ntl", inspection_id="late", campaign_id=1))
        == "pending"
    )
    assert post_status(ben, build_inspection("d", "clean")) == "accepted"
    monkeypatch.setattr(triage, "get_today", lambda: TOMORROW)
    assert post_list(ana, build_outcomes("d", 51, "next ")) == (50, 1, 0)


def test_quota_holds_under_concurrent_requests(empty_app, inspectors):
    ana, _ = inspectors
    bodies = [build_outcomes("d", 20, f"{index} ") for index in range(4)] * 2
    with ThreadPoolExecutor(8) as pool:
        responses = pool.map(
            lambda body: ana.post(URL, json=body), [*bodies, *build_outcomes("d", 6)]
        )
        assert all(response.is_success for response in responses)
    assert (
        empty_app.count_rows("inspections"),
        empty_app.count_rows("inspection_submissions"),
    ) == (50, 36)


def test_lead_exempts_three_outcomes_from_the_quota(empty_app, inspectors):
    ana, _ = inspectors
    by_day = [build_inspection("a", "ntl", TODAY - timedelta(days)) for days in range(30)]
    assert post_list(ana, build_outcomes("a", 30) + by_day) == (53, 7, 0)
    assert post_status(ana, build_inspection("a", "no_access")) == "pending"
    assert ana.patch(f"{URL}/0", json={"inspected_on": "2019-01-01"}).status_code == 403
    assert empty_app.http.get(f"{URL}/0").json()["inspected_on"] == str(TODAY)
    assert ana.patch(f"{URL}/0", json={"inspected_on": "2025-06-01"}).status_code == 200


def test_date_correction_cannot_target_another_inspectors_lead(empty_app, inspectors):
    ana, _ = inspectors
    post_json(empty_app.http, "/v1/campaigns/1/close")
    assert (
        post_status(ana, build_inspection("b", "clean", "2019-01-01", inspection_id="V1"))
        == "accepted"
    )
    assert ana.patch(f"{URL}/V1", json={"inspected_on": str(TODAY)}).status_code == 403


def test_post_ignores_and_reports_protected_columns(empty_app, inspectors):
    ana, _ = inspectors
    post_json(
        empty_app.http,
        URL,
        **build_inspection("d", "clean", amps=1, seal="whole", due="2025-01-01"),
    )
    protected = {"recovered": 9, "presumed": True, "inspector": "ben", "Recovered ": 9, "new": 1}
    protected |= {"amps": "many", "review_status": "accepted"}
    for customer_id, expected in (("a", "accepted"), ("b", "pending")):
        outcome = build_inspection(customer_id, "ntl", seal=" cut ", due="2025-02-01", **protected)
        first, repeat = (ana.post(URL, json=outcome) for _ in range(2))
        assert (first.status_code, repeat.status_code, repeat.json()) == (201, 200, first.json())
        assert set(first.json()["ignored_fields"].split(", ")) == protected.keys()
        stored = empty_app.http.get(f"{URL}/{first.json()['id']}").json()
        names = ("recovered", "presumed", "inspector", "seal", "due", "review_status")
        assert [stored[name] for name in names] == [
            None,
            None,
            "ana",
            "cut",
            "2025-02-01",
            expected,
        ]
    notes = ana.post(URL, json=[build_inspection("c", "ntl", recovered=9)]).json()["notes"]
    assert notes == ["1 row: recovered was ignored, since an inspector cannot write it."]
    exported = empty_app.export_table("export", "inspections")
    assert exported.columns[-4:] == ["review_status", "amps", "seal", "due"]
    assert exported["amps"].drop_nulls().to_list() == [1]


def test_invalid_list_stores_nothing_and_charges_no_quota(empty_app, inspectors):
    ana, _ = inspectors
    for invalid, message in (
        (
            build_inspection("x", "ntl", "2999-01-01"),
            "Row 2, column inspected_on: '2999-01-01' is in the",
        ),
        (build_inspection(" ", "ntl"), "Row 2, column customer_id: is empty"),
        (build_inspection("d", "clean"), "Row 2 has the same key as row 1"),
    ):
        response = ana.post(URL, json=[build_inspection("d", "ntl"), invalid])
        assert (response.status_code, message in response.json()["detail"]) == (422, True)
    for table in ("inspections", "inspection_submissions", "inspector_quotas"):
        assert empty_app.count_rows(table) == 0


def test_correction_changes_only_field_columns(empty_app, inspectors):
    ana, _ = inspectors
    outcome = build_inspection(
        "a", "ntl", inspection_id="V1", campaign_id="1", inspector="ana", notes="Cable"
    )
    post_json(ana, URL, **outcome)
    office_values = {"recovered": 900, "invoice": 7}
    stored = empty_app.http.patch(f"{URL}/V1", json=office_values).json()
    assert ana.post(URL, json=outcome).status_code == 200
    changes = {"customer_id": "d", "utility": "gas", "campaign_id": "2", "inspection_id": "V2"}
    changes |= {"recovered": 1, "presumed": True, "inspector": "ben", "Presumed": True}
    for name, value in (changes | {"new": 1, "invoice": "text"}).items():
        for method in ("PUT", "PATCH"):
            response = ana.request(method, f"{URL}/V1", json=outcome | {name: value})
            assert (response.status_code, f"change {name}." in response.text) == (403, True)
    assert ana.patch(f"{URL}/V1", json={"recovered": None}).status_code == 403
    assert ana.put(f"{URL}/V1", json=stored).json() == stored
    replaced = ana.put(f"{URL}/V1", json=build_inspection("a", "vacant", recovered=None)).json()
    assert replaced == stored | {"outcome": "vacant", "notes": None}
    # The earlier version is a 409, so that a client follows it with a correction.
    assert ana.post(URL, json=outcome).status_code == 409
