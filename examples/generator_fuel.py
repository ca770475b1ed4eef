# /// script
# dependencies = ["numpy", "polars"]
# ///
"""A simulated fleet of diesel generators: its sites, its refuelling log, and audits of the sites.

usage: uv run examples/generator_fuel.py DIRECTORY      (see docs/tutorials/generator-fuel.md)
"""

import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

SITE_COUNT = 600
FIRST_DAY = date(2024, 1, 1)
DAY_COUNT = 365
# How a site falsifies its log. "skim" is too small to break a plausibility rule.
FRAUD_PATTERNS = ("hours", "litres", "blank", "skim")


def simulate_refuellings(rng, site, litres_per_hour, pattern, from_day, until_day):
    """Yield one site's readings, falsified by `pattern` from `from_day` to `until_day`."""
    usual_hours = rng.uniform(4, 20)
    day = 0
    while (days := int(rng.integers(10, 21))) + day <= DAY_COUNT:
        hours = min(usual_hours * rng.lognormal(0, 0.2), 24)
        litres = hours * litres_per_hour * rng.uniform(0.55, 0.85)
        if from_day <= day < until_day and rng.random() < 0.85:
            hours, litres = {
                "hours": (rng.uniform(25, 34), litres * 1.3),
                "litres": (hours, 24 * litres_per_hour * rng.uniform(1.1, 1.5)),
                "blank": (0, 0),
                "skim": (hours, litres * 1.15),
                None: (hours, litres),
            }[pattern]
        elif rng.random() < 0.01:
            hours *= 10  # a typing error, not fraud
        yield {
            "customer_id": site,
            "period_start": FIRST_DAY + timedelta(day),
            "period_end": FIRST_DAY + timedelta(day + days - 1),
            "consumption": round(float(litres * days)),
            "hours_per_day": round(float(hours), 1),
            "litres_per_day": round(float(litres), 1),
        }
        day += days


def write_simulation(output_directory):
    """Write customers.csv, readings.csv and inspections.csv."""
    rng = np.random.default_rng(0)
    records = {"customers": [], "readings": [], "inspections": []}
    for number in range(SITE_COUNT):
        site = f"SITE-{number:03}"
        litres_per_hour = float(rng.choice([2.5, 4, 6, 9]))
        pattern = FRAUD_PATTERNS[rng.integers(len(FRAUD_PATTERNS))] if rng.random() < 0.3 else None
        is_audited = rng.random() < 0.75
        audit_day = int(rng.integers(120, DAY_COUNT)) if is_audited else DAY_COUNT
        onset_day = audit_day - int(rng.integers(30, 120))
        records["customers"].append(
            {
                "customer_id": site,
                "region": str(rng.choice(["Coast", "Hills", "Plain"])),
                "most_litres_per_day": 24 * litres_per_hour,
            }
        )
        records["readings"] += simulate_refuellings(
            rng, site, litres_per_hour, pattern, onset_day, audit_day
        )
        if is_audited:
            records["inspections"].append(
                {
                    "customer_id": site,
                    "inspected_on": FIRST_DAY + timedelta(audit_day),
                    "outcome": "ntl" if pattern else "clean",
                }
            )
    output_directory.mkdir(parents=True, exist_ok=True)
    for record, rows in records.items():
        pl.DataFrame(rows).with_columns(utility=pl.lit("fuel")).write_csv(
            output_directory / f"{record}.csv"
        )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write_simulation(Path(sys.argv[1]))
