"""One loss from a campaign's lead to the programme's results, over HTTP, with figures by hand."""

import hashlib

import pytest

from tests.app.evidence import build_photo
from tests.app.fieldwork import post_json
from tests.app.reporting.back_bills.records import build_bills, post_records
from tests.app.reporting.dossiers.dossier_text import extract_files, extract_text

VISIT_DAY = "2025-01-01"
CASE_URL = "/v1/inspections/V1"
PRICES = {"price": 0.2, "tariff_prices": {"home": 0.25}, "collection_rate": 0.6, "visit_cost": 40}
MONEY_FIELDS = ("billed_amount", "actual_revenue", "modelled_revenue", "cost", "net_value")


def get_json(client, url, **query):
    return client.get(url, params=query).raise_for_status().json()


def load_utility(client):
    """Store 2023 and 2024 of two customers. 007 falls from 300 to 100 kWh a month in July 2024."""
    customers = [
        {"customer_id": "007", "name": "Rosa Vega", "region": "North", "tariff": "home"},
        {"customer_id": "008", "name": "Luis Soto", "region": "South", "tariff": "shop"},
    ]
    post_records(client, "customers", customers)
    bills = build_bills([300] * 18 + [100] * 6) + build_bills([500] * 24, customer_id="008")
    post_records(client, "readings", bills)
    client.put("/v1/prices/electricity", json=PRICES).raise_for_status()


def test_loss_goes_from_lead_to_payment_and_results(empty_app):
    office = empty_app.create_client("analyst", "Olga")
    billing = empty_app.create_client("integrator", "billing")
    inspector = empty_app.create_client("inspector", "Ana")
    load_utility(office)

    # The campaign. Without a model, the rules of thumb rank the fall first.
    job = empty_app.run_job(office.post("/v1/campaigns", json={"size": 2, "as_of": VISIT_DAY}))
    assert job["status"] == "succeeded", job
    campaign_id = job["result"]["campaign_id"]
    campaign_url = f"/v1/campaigns/{campaign_id}"
    post_json(office, f"{campaign_url}/approve")
    leads = post_json(office, f"{campaign_url}/assign", inspectors=["Ana"])
    assert [lead["customer_id"] for lead in leads] == ["007", "008"]
    lead_cursor = office.get(f"{campaign_url}/leads").headers["Change-Cursor"]

    def assert_results(recovered, *money):
        """Assert that the campaign and the programme both have these figures."""
        expected = {"visits": 2, "hits": 1, "hit_rate": 1 / 2, "recovered": recovered}
        expected |= dict(zip(MONEY_FIELDS, money, strict=True))
        programme = get_json(office, "/v1/results")["total"]
        for results in (get_json(office, f"{campaign_url}/results"), programme):
            assert {name: results[name] for name in expected} == pytest.approx(expected)

    # The visits.
    visit = {"inspected_on": VISIT_DAY, "campaign_id": campaign_id}
    finding = {"inspection_id": "V1", "outcome": "ntl", "ntl_type": "BM", "finding": "A bypass"}
    post_json(inspector, "/v1/inspections", customer_id="007", **visit, **finding)
    post_json(inspector, "/v1/inspections", customer_id="008", outcome="clean", **visit)
    photo = build_photo()
    inspector.post(f"{CASE_URL}/photos", files={"file": photo}).raise_for_status()
    inspection_cursor = get_json(billing, "/v1/inspections")["change_cursor"]

    # The back-bill. The 12 months before the onset all have 300 kWh, so that is the level.
    # July to December: 6 * 300 - 6 * 100 = 1,200 kWh. At the tariff's 0.25, that is 300.
    back_bill = get_json(office, f"{CASE_URL}/back-bill")
    assert (back_bill["start_date"], back_bill["end_date"]) == ("2024-07-01", "2024-12-31")
    assert [(month["expected"], month["billed"]) for month in back_bill["months"]] == [
        (300, 100)
    ] * 6
    assert (back_bill["unbilled_energy"], back_bill["amount"]) == (1200, 300)
    # Nothing is recovered yet, and the two visits cost 2 * 40 = 80.
    assert_results(0, 0, 0, 0, 80, -80)

    # The acceptance. 60% of 300 is expected to be paid: 180, and 180 - 80 = 100.
    post_json(office, f"{CASE_URL}/back-bill/accept", checksum=back_bill["checksum"])
    assert_results(1200, 0, 0, 180, 80, 100)

    # The dossier.
    dossier = office.get(f"{CASE_URL}/dossier").raise_for_status().text
    assert extract_files(dossier) == [("image/jpeg", photo)]
    text = extract_text(dossier)
    for expected in (
        "Holder Rosa Vega",
        "Finding A bypass",
        "Unbilled energy: 1,200.00 kWh. At 0.25 each, that is 300.00",
        "Olga accepted this calculation",
        "Total 1,800.00 600.00 1,200.00",
        "Ana Recorded the inspection.",
        hashlib.sha256(photo).hexdigest(),
    ):
        assert expected in text
    assert "Luis Soto" not in text

    # The billing system adds 20% of tax: 300 * 1.2 = 360, of which 100 are paid at once.
    # 60% of 360 is 216, so 216 - 100 = 116 are still modelled, and 216 - 80 = 136.
    billing_file = "inspection_id,billed_amount,collected_amount,case_status\nV1,360,100,billed\n"
    upload = {"file": ("billing.csv", billing_file)}
    job = empty_app.run_job(billing.post("/v1/imports/inspections?update=true", files=upload))
    assert job["status"] == "succeeded", job
    assert_results(1200, 360, 100, 116, 80, 136)

    # The payment of the rest. Nothing is modelled, and 360 - 80 = 280.
    billing.patch(
        CASE_URL, json={"collected_amount": 360, "case_status": "paid"}
    ).raise_for_status()
    assert_results(1200, 360, 360, 0, 80, 280)
    # North has the loss and one visit: 360 - 40 = 320. South has only the cost of a visit.
    for field, expected in {
        "region": {"North": 320, "South": -40},
        "month": {"2025-01": 280},
        "inspector": {"Ana": 280},
    }.items():
        groups = get_json(office, "/v1/results", by=field)["groups"]
        assert {group["group"]: group["net_value"] for group in groups} == expected
    # The payments have not superseded the acceptance.
    assert "Olga accepted this calculation" in office.get(f"{CASE_URL}/dossier").text

    # The feed has the loss once, in its last state, and not the unchanged visit to 008.
    changes = get_json(billing, "/v1/inspections", changed_after=inspection_cursor)
    names = ("inspection_id", "recovered", "billed_amount", "collected_amount", "case_status")
    assert [[item[name] for name in names] for item in changes["items"]] == [
        ["V1", 1200, 360, 360, "paid"]
    ]
    lead_changes = get_json(billing, f"{campaign_url}/leads", changed_after=lead_cursor)
    assert [(lead["customer_id"], lead["outcome"]) for lead in lead_changes["items"]] == [
        ("007", "ntl"),
        ("008", "clean"),
    ]
