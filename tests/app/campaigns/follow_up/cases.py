"""A small utility whose confirmed losses have one verdict each."""

from datetime import date

import polars as pl

INSPECTED_ON = date(2024, 2, 14)
MONTHS = pl.date_range(date(2023, 1, 1), date(2024, 12, 1), "1mo", eager=True)
PEER_COUNT = 40
# By customer: the fraction of a peer's consumption, from January 2023 to December 2024.
BEFORE = [0.4] * 14
FRACTIONS = {
    "rose": BEFORE + [1] * 10,
    "did_not_rise": BEFORE + [0.4] * 10,
    "fell_again": BEFORE + [0.8] + [1] * 4 + [0.3] * 5,
    "too_early": BEFORE + [0.4] * 10,
    "no_supply": BEFORE + [0] * 10,
    "new_holder": BEFORE + [0.2] * 10,
    "reinspected": BEFORE + [0.4] * 10,
    "overturned": BEFORE + [0.4] * 10,
    "overbilled": BEFORE + [0.4] * 10,
    "no_baseline": [None] * 14 + [1] * 10,
}


def compute_peer_energy(month):
    """Return 100 from January to June, and 200 in the other months."""
    return 100 if month.month <= 6 else 200


def load_cases(harness):
    """Store the peers, and a case for each of `FRACTIONS`, whose key is all of its ids."""
    fractions = FRACTIONS | {f"peer{index}": [1] * 24 for index in range(PEER_COUNT)}
    harness.import_records(
        "customers", [{"customer_id": name, "region": "North"} for name in fractions]
    )
    readings = [
        {
            "customer_id": name,
            "period_start": month,
            "period_end": month_end,
            "consumption": fraction * compute_peer_energy(month),
            "estimated": name == "too_early" and month >= date(2024, 5, 1),
        }
        for name, values in fractions.items()
        for month, month_end, fraction in zip(MONTHS, MONTHS.dt.month_end(), values, strict=True)
        if fraction is not None
    ]
    harness.import_records("readings", readings)
    visits = [(name, INSPECTED_ON, "ntl", name) for name in FRACTIONS]
    visits += [("reinspected", date(2024, 6, 1), "clean", "V1")]
    visits += [("did_not_rise", date(2024, 6, 1), "no_access", "V2")]
    columns = ["customer_id", "inspected_on", "outcome", "inspection_id"]
    harness.import_records("inspections", pl.DataFrame(visits, columns, orient="row"))
    events = [
        {"customer_id": "no_supply", "occurred_on": "2024-02-14", "event": "disconnection"},
        {"customer_id": "new_holder", "occurred_on": "2024-03-01", "event": "holder_change"},
    ]
    harness.http.post("/v1/events", json=events).raise_for_status()
    for name, patch in {
        "overturned": {"outcome": "clean", "billed_amount": 0, "case_status": "written_off"},
        "overbilled": {"recovered": -50},
        "rose": {"billed_amount": 500, "collected_amount": 200, "case_status": "billed"},
    }.items():
        harness.http.patch(f"/v1/inspections/{name}", json=patch).raise_for_status()
