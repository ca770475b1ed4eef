"""The rule for real and modelled money, with figures worked out by hand."""

import pytest
from sqlalchemy import select

from app.reporting.campaign_results.inspection_results import select_inspection_results
from tests.app.fieldwork import build_inspection, insert_draft_campaign

PRICES = {"price": 0.2, "collection_rate": 0.5, "visit_cost": 10, "tariff_prices": {"Água": 0.4}}
COLUMNS = ("recovered", "billed_amount", "collected_amount", "case_status")
# The values of `COLUMNS`, and the expected actual and modelled revenue.
CASES = [
    ((1000, None, None, None), (None, 100)),
    ((1000, 300, None, "billed"), (None, 150)),
    ((1000, 300, 0, "billed"), (0, 150)),
    ((1000, 300, 40, "billed"), (40, 110)),
    ((1000, 300, 200, "billed"), (200, None)),
    ((1000, None, 30, "open"), (30, 70)),
    ((1000, 300, 280, "paid"), (280, None)),
    ((1000, 300, None, "paid"), (300, None)),
    ((1000, None, None, "paid"), (None, 200)),
    ((1000, 300, 50, "disputed"), (50, None)),
    ((1000, None, None, "disputed"), (None, None)),
    ((1000, 300, 20, "written_off"), (20, None)),
    ((None, None, None, None), (None, None)),
]


@pytest.fixture
def cases_app(empty_app):
    customers = [{"customer_id": str(index), "tariff": "Luz"} for index in range(len(CASES))]
    empty_app.import_records("customers", [*customers, {"customer_id": "own", "tariff": "ÁGUA"}])
    return empty_app


def post_cases(harness):
    inspections = [
        build_inspection(str(index), "ntl", **dict(zip(COLUMNS, values, strict=True)))
        for index, (values, _) in enumerate(CASES)
    ]
    inspections.append(build_inspection("own", "ntl", recovered=1000))
    harness.http.post("/v1/inspections", json=inspections).raise_for_status()


def insert_campaign(harness, **columns):
    leads = [{"customer_id": str(index)} for index in range(len(CASES))]
    leads.append({"customer_id": "own", "customer": {"tariff": "ÁGUA"}})
    return insert_draft_campaign(harness, leads, **columns)


@pytest.mark.parametrize("is_in_campaign", [True, False])
def test_each_case_has_its_actual_and_modelled_revenue(cases_app, is_in_campaign):
    if is_in_campaign:
        insert_campaign(cases_app, prices=PRICES)
    current_prices = {"price": 9, "visit_cost": 9} if is_in_campaign else PRICES
    cases_app.http.put("/v1/prices/electricity", json=current_prices).raise_for_status()
    post_cases(cases_app)
    row = select_inspection_results().subquery().c
    with cases_app.database.snapshot() as connection:
        rows = connection.execute(select(*row["customer_id", "actual_revenue", "modelled_revenue"]))
        actual = {customer_id: tuple(revenues) for customer_id, *revenues in rows}
    expected = {str(index): revenues for index, (_, revenues) in enumerate(CASES)}
    assert actual == expected | {"own": (None, 200)}


def test_campaign_counts_payments_without_prices_and_models_the_rest_with_them(cases_app):
    path = insert_campaign(cases_app)
    post_cases(cases_app)
    expected = {
        "billed_amount": 2400,
        "actual_revenue": 920,
        "actual_cases": 7,
        "disputed_amount": 250,
        "disputed_cases": 2,
        "written_off_amount": 280,
        "written_off_cases": 1,
    }
    unpriced = cases_app.http.get(f"{path}/results").json()
    expected_unpriced = {"revenue": 920, "unvalued_cases": 6, "unpriced_visits": 14}
    expected_unpriced |= dict.fromkeys(["modelled_revenue", "cost", "net_value"])
    assert unpriced == unpriced | expected | expected_unpriced
    assert "Collected: 920, from 7 cases." in unpriced["summary"]

    cases_app.http.put("/v1/prices/electricity", json=PRICES).raise_for_status()
    priced = cases_app.http.get(f"{path}/results").json()
    expected |= {"modelled_revenue": 980, "modelled_cases": 7, "unvalued_cases": 1}
    assert priced == priced | expected | {"revenue": 1900, "cost": 140, "net_value": 1760}
