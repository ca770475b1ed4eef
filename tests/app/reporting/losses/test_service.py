"""The loss estimate through the command and the API."""

from datetime import date

import polars as pl
import pytest

from tests.app.campaigns.helpers import create_campaign_report
from tests.app.fieldwork import build_inspection
from tests.app.reporting.uniform_base import import_uniform_base, insert_random_campaign


def get_losses(client, **params):
    response = client.get("/v1/losses", params={"by": "region", **params})
    assert response.is_success, response.text
    report = response.json()
    return report, {region["region"]: region for region in report["regions"]}


def test_empty_installation_says_how_many_inspections_are_needed(empty_app):
    report = empty_app.run_command("losses")
    assert (report["total"]["energy"], report["total"]["inspections_needed"]) == (None, 100)
    assert "cannot be estimated" in empty_app.invoke_command("losses").stdout


def test_estimate_follows_each_campaigns_frame(empty_app):
    import_uniform_base(empty_app)
    empty_app.run_command("prices", "set", price=0.2, visit_cost=30)
    insert_random_campaign(empty_app, "N", range(100), 10, request={"region": ["north "]})
    insert_random_campaign(empty_app, "S", range(20), 20, request={"tariff": ["home"]})
    insert_random_campaign(empty_app, "S", range(20, 40), 20, as_of=date(2023, 6, 1))

    report, regions = get_losses(empty_app.http)
    # A tenth of the 200 customers that were not inspected lose 600 kWh a year.
    assert (regions["North"]["energy"], regions["North"]["money"]) == (12_000, 2400)
    assert (regions["South"]["energy"], regions["South"]["inspections_needed"]) == (None, 30)
    assert (report["total"]["energy"], report["total"]["inspections_needed"]) == (None, 30)
    assert report["sample"]["filtered"] == 20

    insert_random_campaign(empty_app, "S", range(40, 90), 5, no_access_count=7)
    report, regions = get_losses(empty_app.http)
    # South has 210 customers that were not inspected. Those without access are among them.
    assert (regions["South"]["energy"], report["total"]["energy"]) == (12_600, 24_600)
    low, high = report["total"]["energy_interval"]
    assert 24_600 / 3 < low < 24_600 < high < 24_600 * 3
    assert report["total"]["money_interval"] == pytest.approx([low * 0.2, high * 0.2], abs=1)
    assert (report["total"]["inspections"], report["sample"]["without_outcome"]) == (150, 7)
    assert "Still lost: 24,600 kWh a year" in empty_app.invoke_command("losses", by="region").stdout

    report, regions = get_losses(empty_app.create_client("viewer", "North", ["NORTH"]))
    assert (list(regions), report["total"]["energy"], report["total"]["inspections"]) == (
        ["North"],
        12_000,
        100,
    )
    # The filtered campaign is left out although this caller cannot read its request.
    report, _ = get_losses(empty_app.create_client("viewer", "South", ["South"]))
    assert (report["total"]["energy"], report["total"]["inspections_needed"]) == (None, 50)


def test_estimate_covers_the_simulated_total(trained_app, simulation_directory):
    truth = pl.read_parquet(simulation_directory / "truth.parquet").filter(utility="electricity")
    leads = create_campaign_report(trained_app, size=300, random_share=1, seed=1)["leads"]
    is_lead = pl.col("customer_id").is_in([lead["customer_id"] for lead in leads])
    inspections = [
        build_inspection(
            customer_id, "ntl" if has_loss else "clean", date(2025, 1, 2), recovered=lost or None
        )
        for customer_id, has_loss, lost in truth.filter(is_lead)[
            "customer_id", "has_loss", "lost_last_year"
        ].rows()
    ]
    trained_app.import_records("inspections", inspections)
    report, regions = get_losses(trained_app.http)
    low, high = report["total"]["energy_interval"]
    true_energy = truth.remove(is_lead)["lost_last_month"].sum() * 12
    assert true_energy / 10 < low < true_energy < high < true_energy * 10
    region_sum = sum(region["energy"] for region in regions.values())
    assert region_sum == pytest.approx(report["total"]["energy"], abs=len(regions))


def test_balance_is_scaled_to_a_year_and_hidden_from_regional_callers(empty_app):
    import_uniform_base(empty_app)
    supply = {"period_start": "2024-12-01", "period_end": "2024-12-31", "technical_loss_share": 0}
    # The 300 customers of North were billed 30,000 kWh.
    empty_app.import_records("supplies", [supply | {"transformer_id": "N", "supplied": 31_000}])
    balance = get_losses(empty_app.http)[0]["balance"]
    assert (balance["energy"], balance["customers"]) == (12_000, 300)
    assert get_losses(empty_app.create_client("analyst", regions=["North"]))[0]["balance"] is None
