"""Back-bills from stored records, through the API and the commands."""

from datetime import date
from io import BytesIO
from zipfile import ZipFile

import pytest

from tests.app.reporting.back_bills.records import (
    LOSS,
    URL,
    accept_back_bill,
    build_bills,
    get_back_bill,
    load_loss,
    post_records,
)


@pytest.fixture
def http(empty_app):
    load_loss(empty_app.http)
    return empty_app.http


def get_recovered(http):
    return http.get("/v1/inspections/V1").json()["recovered"]


def get_period(http, **query):
    back_bill = get_back_bill(http, **query)
    return back_bill["start_date"], back_bill["start_cause"], back_bill["unbilled_energy"]


def test_commands_calculate_by_the_settings_and_the_tariff_price(empty_app, http):
    prices = {"price": 0.1, "visit_cost": 1, "tariff_prices": {"Home": 0.25}}
    http.put("/v1/prices/electricity", json=prices).raise_for_status()
    result = empty_app.run_command("back-bill", "V1")
    assert result == get_back_bill(http)
    assert (result["method"], result["start_date"]) == ("own_level", "2024-07-01")
    assert (result["unbilled_energy"], result["amount"], len(result["months"])) == (1200, 300, 6)
    assert get_recovered(http) is None

    empty_app.run_command("back-bills", "set", method="contracted_power", hours_per_day=6)
    empty_app.run_command("back-bills", "set", max_months=2)
    text = empty_app.invoke_command("back-bill", "V1").stdout
    # 3 kW * 6 h * 61 days - 2 * 100 kWh.
    assert "Unbilled energy: 898.00 kWh" in text
    assert http.get("/v1/back-bill-settings").json()["gas"]["max_months"] == 12
    empty_app.run_command("back-bills", "accept", "V1", checksum=text.split()[-1], by="Ana")
    assert get_recovered(http) == 898


def test_records_limit_the_period(http):
    clean = {"customer_id": "007", "outcome": "clean"}
    post_records(http, "inspections", clean | {"inspected_on": "2024-12-01", "utility": "gas"})
    post_records(http, "inspections", clean | {"inspected_on": "2024-11-01", "presumed": True})
    assert get_period(http) == ("2024-07-01", "onset", 1200)
    post_records(http, "inspections", clean | {"inspected_on": "2024-08-01"})
    assert get_period(http) == ("2024-08-01", "clean_inspection", 1000)
    events = [("disconnection", "2024-09-30"), ("reconnection", "2024-11-01")]
    rows = [{"customer_id": "007", "event": event, "occurred_on": day} for event, day in events]
    post_records(http, "events", rows)
    assert get_period(http) == ("2024-08-01", "clean_inspection", 800)
    # The fall is then the new holder's own level, and the earlier bills are not theirs.
    http.patch("/v1/customers/007", json={"contract_start": "2024-07-01"}).raise_for_status()
    assert get_period(http) == (None, None, None)
    assert get_back_bill(http)["history"][0]["month"] == "2024-07-01"


def test_solar_panels_are_no_onset(http):
    exports = build_bills([100] * 6, first_day=date(2024, 7, 1), exported=150)
    post_records(http, "readings", exports)
    back_bill = get_back_bill(http)
    assert back_bill["onset"]["started_on"] is None
    assert back_bill["limits"][0] == {"cause": "net_metering", "first_day": "2024-07-01"}


def test_gas_follows_the_seasons_of_the_tariff_for_a_regional_caller_too(empty_app):
    http, year = empty_app.http, [400] * 3 + [100] * 6 + [400] * 3
    customers = [{"customer_id": f"P{number}", "region": "South"} for number in range(20)]
    bills = [bill for row in customers for bill in build_bills(year * 2, row["customer_id"])]
    bills += build_bills([400] * 3 + [100] * 6 + [0] * 3, first_day=date(2024, 1, 1))
    post_records(http, "customers", [*customers, {"customer_id": "007", "region": "North"}])
    post_records(http, "readings", [bill | {"utility": "gas"} for bill in bills])
    post_records(http, "inspections", LOSS | {"utility": "gas"})
    back_bill = get_back_bill(http)
    assert back_bill["start_date"] == "2024-10-01"
    totals = {row["method"]: row["unbilled_energy"] for row in back_bill["estimates"]}
    assert totals["own_level"] == pytest.approx(1200, abs=1)
    assert totals["similar_customers"] == pytest.approx(1200, abs=1)
    assert get_back_bill(empty_app.create_client("viewer", regions=["North"])) == back_bill


def test_acceptance_survives_a_rebill_and_refuses_a_changed_figure(empty_app, http):
    first = accept_back_bill(http)
    assert (first["accepted_by"], get_recovered(http)) == ("admin", 1200)
    assert accept_back_bill(http) == first

    post_records(http, "readings", build_bills([150], first_day=date(2024, 12, 1)))
    back_bill = get_back_bill(http)
    assert (back_bill["unbilled_energy"], back_bill["acceptance"]) == (1150, first)
    response = http.post(f"{URL}/accept", json={"checksum": first["calculation"]["checksum"]})
    assert (response.status_code, get_recovered(http)) == (409, 1200)

    second = accept_back_bill(http)
    back_bill = get_back_bill(http)
    assert (back_bill["acceptance"], back_bill["superseded"]) == (second, [first])
    import_id = http.get("/v1/inspections/V1/history").json()[-1]["import_id"]
    empty_app.run_command("imports", "undo", import_id)
    assert (get_back_bill(http)["acceptance"], get_recovered(http)) == (first, 1200)
    assert "monthly_level" not in http.get("/v1/audit").text


def test_acceptance_ends_with_a_correction_and_is_erased(empty_app, http):
    acceptance = accept_back_bill(http)
    post_records(http, "customers", {"customer_id": "008"})
    for name, value in (("recovered", 5), ("inspected_on", "2024-12-01"), ("customer_id", "008")):
        http.patch("/v1/inspections/V1", json={name: value}).raise_for_status()
        back_bill = get_back_bill(http)
        assert back_bill["acceptance"] is None
        assert back_bill["superseded"] == ([] if name == "customer_id" else [acceptance])
        http.patch("/v1/inspections/V1", json=LOSS | {"recovered": 1200}).raise_for_status()
    http.patch("/v1/inspections/V1", json={"outcome": "clean"}).raise_for_status()
    assert http.get(URL).status_code == 409
    http.delete("/v1/inspections/V1").raise_for_status()
    assert http.get(URL).status_code == 404
    with ZipFile(BytesIO(http.get("/v1/customers/007/export").content)) as archive:
        assert b"monthly_level" in archive.read("data.json")
    empty_app.run_command("customer", "erase", "007", yes=True)
    assert empty_app.count_rows("back_bill_acceptances") == 0


def test_no_day_is_accepted_twice(http):
    accept_back_bill(http)
    for key, day in (("same-day", "2025-01-01"), ("earlier", "2024-10-01")):
        post_records(http, "inspections", LOSS | {"inspection_id": key, "inspected_on": day})
        other = get_back_bill(http, f"/v1/inspections/{key}/back-bill")
        assert other["missing_inputs"] == ["billable_days"]
    assert get_period(http) == ("2024-10-01", "earlier_loss", 600)


def test_stated_onset_needs_evidence_and_a_result_is_required(http):
    post_records(http, "readings", build_bills([100] * 18))
    back_bill = get_back_bill(http)
    assert (back_bill["onset"]["status"], back_bill["missing_inputs"]) == ("no_fall", ["onset"])
    response = http.post(f"{URL}/accept", json={"checksum": back_bill["checksum"]})
    assert (response.status_code, get_recovered(http)) == (409, None)
    assert http.get(URL, params={"onset": "2025-01-01"}).status_code == 422

    post_records(http, "readings", build_bills([250], first_day=date(2025, 1, 1)))
    query = {"onset": "2024-11-01", "method": "after_repair"}
    body = query | {"checksum": get_back_bill(http, **query)["checksum"]}
    assert http.post(f"{URL}/accept", json=body).status_code == 422
    acceptance = http.post(f"{URL}/accept", json=body | {"onset_evidence": "Dated seal"}).json()
    assert (acceptance["calculation"]["onset"]["status"], get_recovered(http)) == ("stated", 300)
