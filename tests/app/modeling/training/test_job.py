"""Tests of the training job."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

FAST_OPTIONS = {"booster": "catboost", "resampling": "none"}


def test_card_has_data_choices_metrics_and_importances(trained_app):
    card = trained_app.run_command("models", "show")["card"]
    assert card["data"]["visits"] > 2000
    assert "tariff" in card["data"]["borrowed_attributes"]
    assert card["choices"]["booster"] == "catboost"
    assert card["held_out"]["split"] == "date"
    for metrics in (card["held_out"]["bucket"], card["held_out"]["baseline"]):
        assert metrics["auc"] > 0.6
        assert metrics.keys() == {"auc", "average_precision", "precision_at"}
    for model in card["models"]:
        assert max(model["mean_abs_shap"].values()) > 0


@pytest.mark.slow
def test_import_order_does_not_change_model(trained_app, empty_app, simulation_directory):
    for record in ("inspections", "readings", "customers"):
        rows = pl.read_parquet(simulation_directory / f"{record}.parquet")
        empty_app.import_records(record, rows.sample(fraction=1, shuffle=True, seed=1))
    empty_app.run_command("train", **FAST_OPTIONS)
    assert_frame_equal(
        empty_app.export_table("score"), trained_app.export_table("score"), check_row_order=False
    )


def test_no_activate_keeps_active_model(trained_app):
    second = trained_app.run_command("train", **FAST_OPTIONS, single_model=True, no_activate=True)
    assert (second["active"], trained_app.run_command("score")["model_id"]) == (False, 1)
    trained_app.http.post(f"/v1/models/{second['model_id']}/activate").raise_for_status()
    assert [model["active"] for model in trained_app.run_command("models", "list")] == [True, False]
    scores = trained_app.export_table("score")
    assert scores["model_id"][0] == second["model_id"]
    assert scores["score_mt"].count() == scores["likely_type"].count() == 0


def test_as_of_and_filter_select_inspections(trained_app, simulation_directory):
    request = {"as_of": "2024-07-01", "tariff": "DOMESTIC", "single_model": True, **FAST_OPTIONS}
    job = trained_app.run_job(trained_app.http.post("/v1/models", json=request))
    data = job["result"]["card"]["data"]
    domestic = pl.read_parquet(simulation_directory / "customers.parquet").filter(tariff="domestic")
    expected = pl.read_parquet(simulation_directory / "inspections.parquet").filter(
        pl.col("customer_id").is_in(domestic["customer_id"].implode()),
        pl.col("outcome").is_in(["ntl", "clean", "vacant"]),
        pl.col("inspected_on") < date(2024, 7, 1),
        utility="electricity",
    )
    assert data["visits"] + data["visits_without_earlier_readings"] == expected.height
    assert "learnt only from" in trained_app.run_command("score")["notes"][0]


def test_training_maps_findings_to_loss_types(trained_app):
    before = trained_app.run_command("models", "show")["card"]["data"]["losses_by_type"]
    inspections = [
        {
            "customer_id": f"C000000{n}",
            "inspected_on": "2025-01-02",
            "outcome": "ntl",
            "finding": finding,
        }
        for n, finding in enumerate(["Voltage  Bridge", "K7", "k7", "unheard of"], start=1)
    ]
    trained_app.create_client("inspector").post(
        "/v1/inspections", json=inspections
    ).raise_for_status()
    trained_app.run_command("findings", "set", "K7", "FB")
    data = trained_app.run_command("train", **FAST_OPTIONS, single_model=True)["card"]["data"]
    added = {name: count - before[name] for name, count in data["losses_by_type"].items()}
    assert added == {"MT": 0, "BM": 1, "FB": 2, "unknown": 1}
    assert data["findings_without_a_type"] == ["unheard of"]


def test_personal_and_identifying_columns_are_excluded(empty_app, simulation_directory):
    customers = pl.read_parquet(simulation_directory / "customers.parquet")
    empty_app.import_records(
        "customers", customers.with_columns(gender=pl.lit("f"), ref="R" + pl.col("customer_id"))
    )
    empty_app.import_records("readings", simulation_directory / "readings.parquet")
    inspections = pl.read_parquet(simulation_directory / "inspections.parquet")
    empty_app.import_records("inspections", inspections.with_columns(verdict="outcome"))
    card = empty_app.run_command("train", **FAST_OPTIONS, single_model=True)["card"]
    assert card["data"]["columns_left_out"] == {"gender": "personal", "ref": "identifying"}
    importances = card["models"][0]["mean_abs_shap"]
    assert "customer.median_income" in importances
    assert not any("verdict" in name for name in importances)


@pytest.mark.slow
def test_column_filled_after_the_visit_is_removed_unless_included(
    trained_app, simulation_directory
):
    inspections = pl.read_parquet(simulation_directory / "inspections.parquet")
    losses = inspections.filter(outcome="ntl", utility="electricity").unique("customer_id")
    trained_app.import_records(
        "customers", losses.select("customer_id", seal=pl.lit("new"), fraud=pl.lit("yes"))
    )
    options = FAST_OPTIONS | {"single_model": True}
    card = trained_app.run_command("train", **options)["card"]
    assert card["data"]["columns_left_out"] == {"fraud": "outcome", "seal": "leakage"}
    assert "customer.seal" not in card["models"][0]["mean_abs_shap"]
    assert card["verdict"]["findings"][0].startswith("Removed seal")

    card = trained_app.run_command("train", "--include=seal", include="fraud", **options)["card"]
    assert card["verdict"]["code"] == "suspect"
    assert {"customer.seal", "customer.fraud"} <= card["models"][0]["mean_abs_shap"].keys()
    assert card["options"]["include"] == ["seal", "fraud"]


def test_too_few_labels_store_no_model(empty_app):
    assert "at least 20 inspections that found a loss" in empty_app.run_failing_command("train")
    inspections = pl.select(customer_id=pl.int_range(100), inspected_on=date(2024, 1, 1))
    empty_app.import_records(
        "inspections", inspections.with_columns(outcome=pl.Series(["ntl", "clean"] * 50))
    )
    assert "100 more visits have no reading before their day" in empty_app.run_failing_command(
        "train"
    )
    assert empty_app.run_command("models", "list") == []


@pytest.mark.slow
def test_auto_skips_booster_that_cannot_be_imported(trained_app, monkeypatch):
    def import_only_catboost(name):
        if name != "catboost":
            raise OSError("libgomp.so.1: cannot open shared object file")

    monkeypatch.setattr("models.ensemble.boosters.import_module", import_only_catboost)
    trials = trained_app.run_command("train", single_model=True)["card"]["choices"]["trials"]
    assert [trial["booster"] for trial in trials if "not_tried" in trial] == ["lightgbm", "xgboost"]
    assert "apt install libgomp1" in trained_app.run_failing_command("train", booster="lightgbm")


@pytest.mark.slow
def test_exclude_matches_features_families_and_columns(trained_app):
    patterns = ["Median_Income", "neighbourhood", "use_*m", "meter_installed_on"]
    excluded = [f"--exclude={name}" for name in patterns]
    card = trained_app.run_command("train", *excluded, **FAST_OPTIONS, single_model=True)["card"]
    importances = card["models"][0]["mean_abs_shap"]
    before = trained_app.run_command("models", "show", 1)["card"]["models"][0]["mean_abs_shap"]
    excluded_features = {"customer.median_income", "district_hit_rate", "region", "use_6m"}
    assert excluded_features <= before.keys() - importances.keys()
    assert "use_lifetime" in importances
    assert "'incme' matches no feature" in trained_app.run_failing_command("train", exclude="incme")
