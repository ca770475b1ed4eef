"""Upper limits on the energy of a reading."""

import pytest

from tests.app.simulated_months import simulate_later_months

READING = {"customer_id": "1", "period_end": "2024-01-31"}


@pytest.mark.parametrize(
    ("values", "column"),
    [
        ({"consumption": 9e14}, "consumption"),
        ({"index_start": -1e15, "index_end": 1e15, "multiplier": 1e9}, "index_end"),
        ({"index_end": 1e15, "multiplier": 1e9}, "multiplier"),
    ],
)
def test_impossible_energy_is_refused(empty_app, values, column):
    response = empty_app.http.post("/v1/readings", json=READING | values)
    assert response.status_code == 422
    assert f"Row 1, column {column}" in response.json()["detail"]


def test_impossible_advance_counts_as_unread_and_health_reports_outliers(trained_app):
    def get_alert_evidence():
        alerts = trained_app.run_command("health")["alerts"]
        return [alert["evidence"] for alert in alerts if alert["code"] == "implausible_amounts"]

    assert get_alert_evidence() == []
    customer_id = simulate_later_months(1)[0]["customer_id"][0]
    trained_app.import_records(
        "readings",
        "customer_id,utility,period_start,period_end,index_end,consumption\n"
        "new,electricity,,2024-11-30,5,\nnew,electricity,,2024-12-31,9e14,\n"
        f"{customer_id},electricity,2024-12-01,2024-12-31,,9e8",
    )
    assert get_alert_evidence() == [{"implausible_months": 1, "impossible_readings": 1}]
    assert trained_app.export_table("export", "consumption").filter(customer_id="new").is_empty()
