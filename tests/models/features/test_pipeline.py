"""Point-in-time correctness and batch independence of the feature pipeline."""

from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from models.features import peers
from models.features.custom_columns import CustomColumn
from models.features.pipeline import build_features, list_features
from models.point_in_time.reading_history import ReadingHistory
from tests.models.examples import (
    AS_OF,
    HYPOTHESIS_SETTINGS,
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
from tests.models.simulated import CUSTOM_COLUMNS

CODE = CustomColumn("readings", "code", "category", ["ok", "late"])
CUSTOMERS = list(range(1, 25))
LOCATION = {
    "region": "N",
    "district": "A",
    "transformer_id": "T",
    "latitude": 1.0,
    "longitude": 1.0,
}


def build_baseline_dataset():
    def build_bills(customer_no):
        amounts = [50 + (customer_no * month * 37) % 200 for month in range(26)]
        return build_monthly_bills(amounts, customer_no=customer_no, **{CODE.stored_name: "ok"})

    # Every second record is backfilled.
    customers = [
        {
            "customer_no": n,
            "tariff": "home",
            "received_on": offset_to_date(-900 if n % 2 else 400),
            **LOCATION,
        }
        for n in CUSTOMERS
    ]
    inspections = [
        {
            "customer_no": n,
            "inspected_on": offset_to_date(-9 * n),
            "outcome": "clean" if n % 3 else "ntl",
        }
        for n in CUSTOMERS
    ]
    electricity = build_readings(
        [bill for customer_no in CUSTOMERS for bill in build_bills(customer_no)]
    )
    supplies = build_supplies(
        build_monthly_bills([4000 + 70 * (n % 7) for n in range(26)], area_id="T")
    )
    return Dataset(
        build_versions(customers),
        electricity,
        build_readings(build_bills(1)),
        build_inspections(inspections),
        supplies=supplies,
    )


BASELINE = build_baseline_dataset()


@st.composite
def draw_future_records(draw):
    """Draw an `as_of`, and records of every type that are dated on or after it."""
    as_of = draw(st.sampled_from([-200, -31, -1, 0, 15]))
    customer_nos, offsets = (
        st.sampled_from([1, 2, 3, 99]),
        st.sampled_from([0, 0, 1, 45]).map(as_of.__add__),
    )

    def draw_readings():
        overrides = {"customer_no": draw(customer_nos), "import_id": 2, CODE.stored_name: "late"}
        end, old = draw(offsets), draw(st.sampled_from(build_monthly_bills([9999] * 26)))
        new = build_reading(
            end - draw(st.integers(0, 90)), end, 9999, meter_id="new", estimated=True
        )
        return build_readings(
            [new | overrides, old | overrides | {"recorded_on": offset_to_date(draw(offsets))}]
        )

    version = {
        "customer_no": draw(customer_nos),
        "utility": draw(st.sampled_from([None, "electricity"])),
        "valid_from": offset_to_date(draw(offsets)),
        "import_id": 2,
        "tariff": "shop",
        "transformer_id": "U",
        "contract_status": "cut off",
        "contract_end": offset_to_date(-400),
    }
    inspection = {
        "customer_no": draw(customer_nos),
        "utility": draw(st.sampled_from(["electricity", "gas"])),
        "inspected_on": offset_to_date(draw(offsets)),
        "outcome": draw(st.sampled_from(["ntl", "clean", "no_access"])),
    }
    events = build_events(
        [
            {
                "customer_no": draw(customer_nos),
                "occurred_on": offset_to_date(draw(offsets)),
                "event": "magnet",
            }
        ]
    )
    corrected = build_monthly_bills(
        [9999] * 26, area_id="T", recorded_on=offset_to_date(draw(offsets)), import_id=2
    )
    supplies = build_supplies(
        [*corrected, build_reading(as_of - 60, draw(offsets), 9999, area_id="T")]
    )
    future = Dataset(
        build_versions([version]),
        draw_readings(),
        draw_readings(),
        build_inspections([inspection]),
        events,
        supplies,
    )
    return offset_to_date(as_of), future


@settings(HYPOTHESIS_SETTINGS, max_examples=30)
@given(draw_future_records())
def test_build_features_ignores_records_from_as_of_onwards(example):
    as_of, future = example
    combined = Dataset(
        **{
            name: pl.concat([table, getattr(future, name)])
            for name, table in vars(BASELINE).items()
        }
    )
    entities = build_entities(CUSTOMERS, as_of)
    before = BASELINE.build_features(entities, [CODE])
    assert before.select(pl.col("vs_peers_3m", "block_hit_rate").is_finite().all()).row(0) == (1, 1)
    assert before["unexplained_vs_use"].is_finite().all()
    assert_frame_equal(combined.build_features(entities, [CODE]), before, check_exact=True)


def test_build_features_includes_record_of_previous_day():
    inspection = build_inspections(
        [{"customer_no": 2, "inspected_on": offset_to_date(-1), "outcome": "ntl"}]
    )
    extended = replace(BASELINE, inspections=pl.concat([BASELINE.inspections, inspection]))
    assert (
        extended.build_feature_row()["block_losses"]
        == BASELINE.build_feature_row()["block_losses"] + 1
    )


@settings(HYPOTHESIS_SETTINGS, max_examples=5)
@given(st.integers(0, 1000))
def test_build_features_is_independent_of_row_order(simulated_dataset, simulated_customers, seed):
    tables = {
        name: table.sample(fraction=1, shuffle=True, seed=seed)
        for name, table in vars(simulated_dataset).items()
    }
    expected = simulated_customers.sample(200, shuffle=True, seed=seed)
    actual = Dataset(**tables).build_features(
        expected.select("customer_no", "as_of"), CUSTOM_COLUMNS
    )
    assert_frame_equal(actual, expected, check_exact=True)


@pytest.mark.parametrize("size", [1, 2, 50])
def test_build_features_is_independent_of_batch(simulated_dataset, simulated_inspections, size):
    expected = simulated_inspections.tail(size)
    is_in_batch = pl.col("customer_no").is_in(expected["customer_no"].to_list())
    tables = {
        name: table.filter(is_in_batch)
        for name, table in vars(simulated_dataset).items()
        if name != "supplies"
    }
    inputs = Dataset(**tables).build_inputs()
    entities = expected.select(simulated_dataset.select_labelled_inspections().columns)
    actual = build_features(
        entities,
        inputs,
        simulated_dataset.build_population_stats(entities["as_of"]),
        CUSTOM_COLUMNS,
    )
    assert_frame_equal(actual, expected, check_exact=True)


def test_merge_aggregates_equals_aggregate_of_all_rows(simulated_dataset):
    def aggregate(rows):
        return peers.aggregate_peers(ReadingHistory(rows), simulated_dataset.versions, AS_OF)

    rows, customer_no = simulated_dataset.readings, pl.col("customer_no")
    parts = [rows.filter(customer_no <= 700), rows.filter(customer_no > 700), rows.clear()]
    assert_frame_equal(
        peers.merge_aggregates(map(aggregate, parts)), aggregate(rows), check_row_order=False
    )


def test_build_features_accepts_no_entities():
    actual = BASELINE.build_features(build_entities([]), [CODE])
    assert actual.height == 0
    assert {feature.name for feature in list_features([CODE])} <= set(actual.columns)
