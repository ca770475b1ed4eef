"""Inspection outcomes by month."""

from app.reporting.campaign_results.trends import list_monthly_outcomes


def get_last_three_months(harness):
    with harness.database.snapshot() as connection:
        months = list_monthly_outcomes(harness.database, connection, "electricity")
    return [(totals.month.month, totals.hit_percent, totals.recovered) for totals in months[-3:]]


def test_monthly_outcomes_count_only_decided_inspections(empty_app):
    empty_app.import_records(
        "inspections",
        "customer_id,inspected_on,outcome,recovered\n"
        "A,2024-01-05,ntl,700\n"
        "B,2024-01-31,clean,\n"
        "C,2024-01-20,no_access,\n"
        "D,2024-03-01,clean,\n"
        "E,2024-04-01,vacant,\n",
    )
    assert get_last_three_months(empty_app) == [(1, 50, 700), (2, None, None), (3, 0, 0)]


def test_correction_and_erasure_invalidate_cached_months(empty_app):
    inspection = {"customer_id": "A", "inspected_on": "2024-01-31", "outcome": "ntl"}
    empty_app.import_records("customers", [{"customer_id": "A"}])
    empty_app.import_records(
        "inspections", [inspection | {"customer_id": "B", "inspected_on": "2024-03-01"}]
    )
    stored = empty_app.http.post("/v1/inspections", json=inspection).raise_for_status().json()
    assert get_last_three_months(empty_app)[0] == (1, 100, 0)
    empty_app.http.put(f"/v1/inspections/{stored['id']}", json=inspection | {"recovered": 50})
    assert get_last_three_months(empty_app)[0] == (1, 100, 50)
    empty_app.run_job(empty_app.http.post("/v1/customers/A/erase"))
    assert get_last_three_months(empty_app)[0] == (1, None, None)
