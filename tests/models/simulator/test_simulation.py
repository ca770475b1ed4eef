"""Determinism and plausibility of the simulator."""

from datetime import date

import polars as pl
import pytest

from tests.models.simulated import run_simulation

KEY = ["customer_id", "utility"]


def simulate_tables(**options):
    simulation, readings, inspections = run_simulation(**options)
    return (
        simulation.build_customer_records(),
        readings,
        inspections,
        simulation.build_ground_truth(),
    )


@pytest.fixture(scope="module")
def simulated_tables():
    return simulate_tables(customers=5000, months=12, seed=2)


def test_output_depends_only_on_seed():
    first, repeated, other = (
        simulate_tables(customers=500, months=3, seed=seed) for seed in (1, 1, 2)
    )
    assert all(map(pl.DataFrame.equals, first, repeated, strict=True))
    assert not any(map(pl.DataFrame.equals, first, other, strict=True))


def test_readings_cover_each_month_once(simulated_tables):
    readings = simulated_tables[1]
    assert readings["period_start"].min() == date(2023, 1, 1)
    assert readings["period_end"].max() == date(2023, 12, 31)
    assert not readings.select(*KEY, "period_end").is_duplicated().any()


def test_simulation_supports_one_customer():
    customers, readings, _, _ = simulate_tables(customers=1, months=3, seed=0)
    assert set(readings["customer_id"]) == set(customers["customer_id"]) == {"C0000001"}


def test_all_loss_types_occur_in_truth_and_inspections(simulated_tables):
    _, _, inspections, truth = simulated_tables
    assert 0.02 < truth["has_loss"].mean() < 0.1
    for table, loss in ((truth, pl.col("has_loss")), (inspections, pl.col("outcome") == "ntl")):
        assert set(table.filter(loss)["ntl_type"]) == {"MT", "BM", "FB"}
        assert set(table.filter(~loss)["ntl_type"]) == {None}


def test_look_alikes_have_lower_consumption(simulated_tables):
    _, readings, _, truth = simulated_tables
    without_loss = truth.filter(has_loss=False, utility="electricity")
    last = readings.filter(period_end=date(2023, 12, 31)).join(without_loss, on=KEY)
    medians = dict(last.group_by("look_alike").agg(pl.col("consumption").median()).rows())
    assert set(medians) == {None, "vacant", "solar", "moved"}
    assert medians["vacant"] < medians["solar"] < medians[None]


def test_inspection_repairs_detected_loss():
    simulation, before, _ = run_simulation(customers=5000, months=1, seed=3)
    month = simulation.advance_month(
        {"electricity": simulation.meters["electricity"].loss_type >= 0}
    )
    detected = month.inspections.filter(outcome="ntl").select(*KEY, "ntl_type", "inspected_on")
    missed = month.inspections.filter(outcome="no_access")
    truth = simulation.build_ground_truth()
    assert not truth.join(detected, on=KEY)["has_loss"].any()
    assert truth.join(missed, on=KEY)["has_loss"].mean() > 0.8

    joined = before.join(month.readings, on=KEY, suffix="_after").join(detected, on=KEY)
    assert (
        joined.select((pl.col("consumption_after") / pl.col("consumption")).median()).item() > 1.3
    )
    replaced = joined.filter(pl.col("ntl_type") != "BM")
    assert replaced.height > 20
    assert (replaced["meter_id"] != replaced["meter_id_after"]).all()


def test_supply_exceeds_true_consumption_by_technical_loss():
    simulation, readings, _ = run_simulation(customers=2000, months=1, seed=1)
    supplies = simulation.read_supplies()
    assert supplies.equals(simulation.read_supplies())
    assert supplies["period_end"].unique().to_list() == readings["period_end"].unique().to_list()
    consumption = simulation.build_customer_records().with_columns(
        consumed=simulation.meters["electricity"].consumed_kwh
    )
    joined = (
        consumption.group_by("transformer_id")
        .agg(pl.sum("consumed"))
        .join(supplies, "transformer_id")
    )
    excess_fraction = joined["supplied"] / joined["consumed"] - 1
    assert 0.03 < excess_fraction.mean() < 0.08
    assert 0.015 < excess_fraction.std() < 0.04
