"""The list of cases, one case's months, and the campaign of those that are leads."""

import pytest

from tests.app.campaigns.follow_up.cases import FRACTIONS, PEER_COUNT, load_cases
from tests.app.fieldwork import build_inspection, post_json
from tests.app.harness import AppHarness


@pytest.fixture(scope="module")
def template(create_database, migrated_database, tmp_path_factory):
    with create_database(template=migrated_database) as database:
        load_cases(AppHarness(database, tmp_path_factory.mktemp("cases")))
        yield database


@pytest.fixture
def app(create_database, template, tmp_path):
    with create_database(template=template) as database:
        yield AppHarness(database, tmp_path)


def get_page(app, **filters):
    return app.http.get("/v1/cases", params=filters).raise_for_status().json()


def list_customers(app, **filters):
    return sorted(case["customer_id"] for case in get_page(app, **filters)["items"])


def test_cases_are_listed_with_verdicts_filters_and_totals(app):
    first = get_page(app, limit=6)
    second = app.run_command("cases", "list", cursor=first["next_cursor"])
    verdicts = [(case["customer_id"], case["verdict"]) for case in first["items"] + second["items"]]
    assert sorted(verdicts) == sorted((name, name) for name in FRACTIONS)
    assert second["next_cursor"] is None
    totals = {"case_count": 10, "lead_count": 2, "billed_amount": 500, "collected_amount": 200}
    assert first["totals"] == second["totals"] == totals
    assert list_customers(app, is_lead=True, region="north") == ["did_not_rise", "fell_again"]
    assert list_customers(app, case_status="billed") == ["rose"]
    assert list_customers(app, case_status="open", verdict="too_early") == ["too_early"]
    assert list_customers(app, since="2024-02-15") == []


def test_case_shows_the_months_of_its_verdict(app):
    case = app.run_command("cases", "show", "fell_again")
    windows = [
        (case[name]["first_month"], case[name]["last_month"], case[name]["consumption"])
        for name in ("peak", "latest")
    ]
    assert windows[1] == ("2024-09-01", "2024-12-01", pytest.approx(4 * 0.3 * 200))
    assert windows[0] == ("2024-04-01", "2024-07-01", pytest.approx(3 * 100 + 200))
    months = {month["month"]: month for month in case["months"]}
    # February's bill spans the repair.
    assert "2024-02-01" not in months
    # The geometric mean of 1 + consumption: of the peers and two cases at 200, and of the others.
    others = [61, 81, 81, 81, 81, 81, 41]
    product = 201.0 ** (PEER_COUNT + 2)
    for value in others:
        product *= value
    expected = product ** (1 / (PEER_COUNT + 2 + len(others))) - 1
    assert months["2024-12-01"]["peer_consumption"] == pytest.approx(expected, rel=1e-4)
    assert case["latest"]["level"] == pytest.approx(60 / expected, rel=1e-4)
    assert app.http.get("/v1/inspections/V1/follow-up").status_code == 409


def test_verdicts_follow_new_records_but_not_a_back_bill(app):
    assert list_customers(app, verdict="rose") == ["rose"]
    post_json(app.http, "/v1/inspections", **build_inspection("peer0", "ntl", "2024-02-14"))
    exemption = {"customer_id": "fell_again", "reason": "In court"}
    app.http.post("/v1/do-not-visit", json=exemption).raise_for_status()
    assert list_customers(app, is_lead=True) == ["did_not_rise", "peer0"]
    rebill = "customer_id,period_start,period_end,consumption,recorded_on\n"
    rebill += "rose,2023-01-01,2024-01-31,1900,2024-03-10\n"
    rebill += "too_early,2025-01-01,2025-01-31,2000,\n"
    app.import_records("readings", rebill)
    assert list_customers(app, verdict="rose") == ["rose", "too_early"]


def test_follow_up_campaign_has_only_the_leads_and_says_why(app):
    report = app.run_command("campaign", "create", size=10, follow_up=True)
    leads = {lead["customer_id"]: (lead["source"], lead["why"]) for lead in report["leads"]}
    cases = get_page(app, is_lead=True)["items"]
    assert leads == {case["customer_id"]: ("follow_up", case["explanation"]) for case in cases}
    assert leads["fell_again"][1].startswith("Consumption fell again after the loss found on 14 ")
    request = {"size": 10, "follow_up": True, "random_share": 0.1}
    assert app.http.post("/v1/campaigns", json=request).status_code == 422
