"""Shuffled, partial and repeated deliveries give the same records as one complete import."""

from collections import defaultdict
from random import Random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.app.harness import AppHarness
from tests.app.records.customers.history import read_records, subtract_days

VALUES = {
    "region": ["North", "South", None],
    "tariff": ["home", "shop", "farm", None],
    "contract_status": ["active", "baja"],
    "contracted_power_kw": [3.3, 9.2, None],
    "heating": ["gas", "wood", None],
}
CUSTOMER_IDS = [f"{number:02}" for number in range(30)]
CHANGE_DATES = [subtract_days(day_count) for day_count in (400, 300, 200, 100)]
AS_OF_DATES = [subtract_days(day_count) for day_count in (500, 300, 299, 150, 50, -1)]


def generate_history(random):
    """Return each customer's undated first row, and the dated changes to it."""

    def draw_values(names):
        return {name: random.choice(VALUES[name]) for name in names}

    first_rows = [
        {"customer_id": customer_id, **draw_values(VALUES)} for customer_id in CUSTOMER_IDS
    ]
    changes = [
        {"customer_id": customer_id, "utility": utility, "valid_from": str(day)}
        | draw_values(random.sample(list(VALUES), random.randint(1, 3)))
        for customer_id in CUSTOMER_IDS
        for utility in (None, "gas")
        for day in CHANGE_DATES
        if random.random() < (0.25 if utility else 0.6)
    ]
    return first_rows, changes


def split_into_deliveries(random, rows, delivery_count):
    """Scatter the columns of `rows` over deliveries. Some columns go into two."""
    deliveries = [defaultdict(dict) for _ in range(delivery_count)]
    for index, row in enumerate(rows):
        key = {name: value for name, value in row.items() if name not in VALUES}
        for name in (name for name in row if name in VALUES):
            for delivery in random.sample(deliveries, random.choice([1, 1, 2])):
                delivery[index] |= key | {name: row[name]}
    return [random.sample(list(delivery.values()), len(delivery)) for delivery in deliveries]


def compute_expected_values(first_rows, changes, utility, cutoff):
    """Apply the general changes before `cutoff` in date order, then those for `utility`."""
    records = {row["customer_id"]: dict(row) for row in first_rows}
    for row in sorted(changes, key=lambda row: (bool(row["utility"]), row["valid_from"])):
        if row["utility"] in (None, utility) and row["valid_from"] < str(cutoff):
            records[row["customer_id"]] |= row
    return [tuple(record[name] for name in VALUES) for record in records.values()]


def export_current_records(harness):
    records = harness.export_table("export", "customers")
    return records.select("customer_id", "utility", *VALUES).sort("customer_id", "utility")


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_partial_deliveries_equal_one_complete_import(
    empty_app, create_database, migrated_database, tmp_path, seed
):
    random = Random(seed)
    first_rows, changes = generate_history(random)
    # Undated rows are ordered by arrival, so the first export's parts precede the changes.
    deliveries = [
        *split_into_deliveries(random, first_rows, 3),
        *split_into_deliveries(random, changes, 6),
    ]
    for index, delivery in enumerate(deliveries):
        for rows in (delivery, random.choice(deliveries[: index + 1])):
            empty_app.http.post("/v1/customers", json=rows).raise_for_status()

    with create_database(template=migrated_database) as database:
        reference_app = AppHarness(database, tmp_path)
        reference_app.http.post("/v1/customers", json=first_rows + changes).raise_for_status()
        current = export_current_records(empty_app)
        assert_frame_equal(current, export_current_records(reference_app))
        for utility in ("electricity", "gas"):
            shuffled_records, expected_records = (
                read_records(harness, AS_OF_DATES, utility)
                .drop("customer_no", "import_id")
                .rename({"attribute.heating": "heating"})
                for harness in (empty_app, reference_app)
            )
            assert_frame_equal(shuffled_records, expected_records)
            for day in AS_OF_DATES:
                actual = shuffled_records.filter(as_of=day).select(*VALUES).rows()
                assert actual == compute_expected_values(first_rows, changes, utility, day)
    gas_records = current.filter(pl.col("customer_id").is_last_distinct()).select(*VALUES)
    assert gas_records.rows() == compute_expected_values(
        first_rows, changes, "gas", AS_OF_DATES[-1]
    )
