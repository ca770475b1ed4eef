"""A golden test: a feature's values may change only together with its `revision`.

`python -m tests.models.features.test_meanings` records new features and new revisions.
"""

import json
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from models.features.custom_columns import CustomColumn
from models.features.pipeline import list_features
from tests.models.examples import (
    Dataset,
    build_entities,
    build_events,
    build_inspections,
    build_monthly_bills,
    build_reading,
    build_readings,
    build_supplies,
    build_versions,
    offset_to_date,
)

GOLDEN_PATH = Path(__file__).with_name("meanings.json")
CUSTOMERS = range(1, 121)
COLUMNS = [
    CustomColumn("customers", "income", "number"),
    CustomColumn("customers", "kind", "category"),
    CustomColumn("customers", "moved_on", "date"),
    CustomColumn("readings", "peak", "number"),
    CustomColumn("readings", "code", "category", ["a"]),
]


def build_irregular_dataset():
    """Build a dataset from `random.random` alone, whose sequence is stable across versions."""
    draw = random.Random(1).random

    def choose(*options):
        return options[int(draw() * len(options))]

    def iter_readings(customer_no):
        interval = choose(1, 30, 30, 61)
        index = 500.0
        meter = "m0"
        level = choose(3, 10, 40)
        for end in range(-1100 if interval > 1 else -400, choose(-200, 0, 0, 30), interval):
            if draw() < interval / 900:
                index = 0.0
                meter = choose(meter, f"m{end}")
                level = choose(0, 2, 10)
            amount = round(level * interval * choose(1, 1, 0.5 + draw(), 0.5 + draw(), -0.1), 1)
            attributes = {
                "attribute.peak": str(round(draw(), 2)),
                "attribute.code": choose("a", "b", None),
            }
            for register in choose(*[["day"]] * 20, [], ["day", "night"]):
                yield build_reading(
                    choose(None, end - interval),
                    end,
                    choose(amount, amount, amount + 9, None),
                    **attributes,
                    customer_no=customer_no,
                    meter_id=meter,
                    register=register,
                    estimated=draw() < 0.2,
                    index_start=index,
                    index_end=index + amount,
                )
            index += amount

    def build_record(customer_no):
        return {
            "customer_no": customer_no,
            **{name: choose("a", "b") for name in ("region", "district", "transformer_id")},
            **{name: choose("a", "a", None) for name in ("tariff", "meter_type", "attribute.kind")},
            **{
                name: offset_to_date(choose(-3000, -500, 9))
                for name in ("contract_start", "meter_installed_on")
            },
            **{name: draw() / 100 for name in ("latitude", "longitude")},
            "contract_end": choose(None, None, None, offset_to_date(-250)),
            "contract_status": choose("active", "ended"),
            "contracted_power_kw": choose(None, 3.3, 15.0),
            "received_on": offset_to_date(choose(-2000, 5)),
            "attribute.income": str(int(draw() * 9999)),
            "attribute.moved_on": str(offset_to_date(choose(-900, -90, 90))),
        }

    def build_inspection():
        return {
            "customer_no": choose(*CUSTOMERS),
            "inspected_on": offset_to_date(-int(draw() * 1000)),
            "outcome": choose("ntl", "clean", "clean", "no_access"),
            "utility": choose("electricity", "electricity", "gas"),
        }

    def build_event():
        return {
            "customer_no": choose(*CUSTOMERS),
            "occurred_on": offset_to_date(20 - int(draw() * 600)),
            "event": choose("cover_opened", "magnet", "reverse_flow", "outage", "work"),
        }

    def build_supply_bills(area):
        return build_monthly_bills([20_000 + int(draw() * 9000) for _ in range(24)], area_id=area)

    return Dataset(
        build_versions([build_record(customer_no) for customer_no in CUSTOMERS]),
        build_readings([row for customer_no in CUSTOMERS for row in iter_readings(customer_no)]),
        build_readings(
            [row for customer_no in CUSTOMERS[:50] for row in iter_readings(customer_no)]
        ),
        build_inspections([build_inspection() for _ in range(300)]),
        build_events([build_event() for _ in range(3000)]),
        build_supplies([*build_supply_bills("a"), *build_supply_bills("b")]),
    )


def compute_digests():
    """Return, per feature, its revision and a weighted sum of its values."""
    features = build_irregular_dataset().build_features(build_entities(CUSTOMERS), COLUMNS)
    digests = {}
    for feature in list_features(COLUMNS):
        column = features[feature.name]
        values = (
            (column.rank("dense") if feature.categorical else column).cast(pl.Float64).to_numpy()
        )
        assert np.isfinite(values).any(), f"these records give {feature.name} no value"
        digest = np.nan_to_num(np.arcsinh(values), nan=-7) @ np.sqrt(CUSTOMERS)
        digests[feature.name] = f"{feature.revision} {digest:.6f}"
    return digests


def find_redefined(current, recorded):
    def is_redefined(current_entry, recorded_entry):
        return current_entry[0] == recorded_entry[0] and float(current_entry[1]) != pytest.approx(
            float(recorded_entry[1]), abs=1e-4
        )

    return [
        name
        for name in current
        if name in recorded and is_redefined(current[name].split(), recorded[name].split())
    ]


def test_feature_values_change_only_with_revision():
    current = compute_digests()
    recorded = json.loads(GOLDEN_PATH.read_text())
    assert find_redefined(current, recorded) == [], (
        "raise their `revision`, so that old models are refused"
    )
    revisions = [
        {name: text.split()[0] for name, text in digests.items()} for digests in (current, recorded)
    ]
    assert revisions[0] == revisions[1], __doc__


if __name__ == "__main__":
    current = compute_digests()
    if stale := find_redefined(current, json.loads(GOLDEN_PATH.read_text())):
        raise SystemExit(f"First raise the revision of: {', '.join(stale)}")
    GOLDEN_PATH.write_text(json.dumps(current, indent=1) + "\n")
