"""A base of identical customers and its random campaigns, whose loss is known by hand."""

from datetime import date

import polars as pl

from app.campaigns.schemas import Premises
from tests.app.fieldwork import build_inspection, insert_draft_campaign

REGION_NAMES = {"N": "North", "S": "South"}
REGION_SIZE = 300
RECOVERED = 600.0


def import_uniform_base(harness):
    """Import the customers N0 to N299 and S0 to S299, who use 100 kWh a month."""
    customers = pl.DataFrame(
        {
            "customer_id": f"{prefix}{number}",
            "region": region,
            "tariff": "home",
            "transformer_id": prefix,
        }
        for prefix, region in REGION_NAMES.items()
        for number in range(REGION_SIZE)
    )
    starts = pl.date_range(date(2024, 10, 1), date(2024, 12, 1), "1mo", eager=True)
    months = pl.DataFrame({"period_start": starts, "period_end": starts.dt.month_end()})
    readings = customers.select("customer_id", consumption=100.0).join(months, how="cross")
    harness.import_records("customers", customers)
    harness.import_records("readings", readings)


def insert_random_campaign(harness, prefix, numbers, loss_count, no_access_count=0, **columns):
    """Insert a campaign with `columns`, whose random leads are inspected.

    The first `loss_count` of `numbers` are losses. Leads without access follow the last number.
    """
    outcomes = {
        number: "ntl" if index < loss_count else "clean" for index, number in enumerate(numbers)
    }
    outcomes |= {numbers[-1] + 1 + index: "no_access" for index in range(no_access_count)}
    premises = dict(Premises(region=REGION_NAMES[prefix], tariff="home"))
    leads = [
        {"customer_id": f"{prefix}{number}", "source": "random", "customer": premises}
        for number in outcomes
    ]
    insert_draft_campaign(harness, leads, **columns)
    inspections = [
        build_inspection(
            f"{prefix}{number}", outcome, recovered=RECOVERED if outcome == "ntl" else None
        )
        for number, outcome in outcomes.items()
    ]
    harness.import_records("inspections", inspections)
