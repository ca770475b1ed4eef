"""Tests of promotion, activation and rollback."""

import polars as pl
import pytest

from app.campaigns.lifecycle import close_campaign
from app.campaigns.schemas import CampaignRequest
from app.core.settings import Settings
from app.modeling.training.schemas import TrainingRequest
from app.worker.runner import run_job_inline
from tests.app.simulated_months import simulate_later_months

FAST_OPTIONS = {"booster": "catboost", "resampling": "none"}


def train_if_better(harness, **options):
    return harness.run_command("train", **FAST_OPTIONS, if_better=True, **options)


def import_later_months(harness, months, transform=lambda inspections: inspections):
    readings, inspections = simulate_later_months(months)
    harness.import_records("readings", readings)
    harness.import_records("inspections", transform(inspections))


def test_if_better_skips_training_without_new_labels(trained_app):
    trained_app.import_records("readings", simulate_later_months(1)[0])
    assert train_if_better(trained_app)["skipped"]
    assert len(trained_app.run_command("models", "list")) == 1


@pytest.mark.slow
def test_candidate_is_rejected_with_too_few_unseen_inspections(trained_app):
    import_later_months(trained_app, 1)
    result = train_if_better(trained_app)
    promotion = trained_app.run_command("models", "show", result["model_id"])["card"]["promotion"]
    assert not result["active"]
    assert (promotion["promoted"], promotion["active_model_id"]) == (False, 1)
    assert promotion["evidence"]["losses"] < 20
    assert "A comparison needs 20" in promotion["reason"]
    assert train_if_better(trained_app)["skipped"]


@pytest.mark.slow
def test_comparison_uses_inspections_unseen_by_both_models(trained_app):
    import_later_months(trained_app, 12)
    card = train_if_better(trained_app)["card"]
    evidence, held_out = card["promotion"]["evidence"], card["held_out"]
    assert held_out["first_visit"] > "2025-01-01"
    assert evidence["candidate"] == held_out["bucket"]
    assert card["promotion"]["promoted"] == (evidence["gain"] >= 0)
    assert evidence["visits"] == held_out["visits"] < simulate_later_months(12)[1].height


@pytest.mark.slow
def test_champion_is_compared_without_its_leak(trained_app, simulation_directory):
    later_inspections = simulate_later_months(12)[1]
    earlier_inspections = pl.read_parquet(simulation_directory / "inspections.parquet")
    losses = pl.concat([earlier_inspections, later_inspections]).filter(
        outcome="ntl", utility="electricity"
    )
    trained_app.import_records(
        "customers", losses.select("customer_id", seal=pl.lit("new")).unique()
    )
    trained_app.run_command("train", **FAST_OPTIONS, single_model=True, include="seal")
    import_later_months(trained_app, 12)
    evidence = train_if_better(trained_app, single_model=True)["promotion"]["evidence"]
    assert evidence["active"]["auc"] < 0.9


@pytest.mark.slow
def test_candidate_trained_on_corrupted_labels_is_rejected(trained_app, simulation_directory):
    history = pl.read_parquet(simulation_directory / "inspections.parquet").filter(outcome="clean")
    # A pattern that the candidate can learn: random false labels would only add noise.
    readings = pl.read_parquet(simulation_directory / "readings.parquet")
    means = (
        readings.filter(utility="electricity").group_by("customer_id").agg(pl.mean("consumption"))
    )
    large_customers = means.filter(pl.col("consumption") > pl.median("consumption"))
    false_losses = history.join(large_customers, "customer_id", "semi").select(
        "customer_id",
        "utility",
        "inspected_on",
        outcome=pl.lit("ntl"),
        ntl_type=pl.lit("MT"),
        inspection_id=pl.int_range(pl.len()),
    )
    trained_app.import_records("inspections", false_losses)
    import_later_months(trained_app, 12)
    result = train_if_better(trained_app)
    assert not result["active"]
    # About 20 losses are too few to compare average precision.
    evidence = result["promotion"]["evidence"]
    assert evidence["candidate"]["auc"] < evidence["active"]["auc"]


@pytest.mark.slow
def test_candidate_trained_on_inverted_labels_is_rejected(trained_app):
    inverted = pl.col("outcome").replace({"ntl": "clean", "clean": "ntl"})
    import_later_months(
        trained_app,
        24,
        lambda inspections: inspections.select("customer_id", "utility", "inspected_on", inverted),
    )
    result = train_if_better(trained_app, single_model=True)
    # The later inspections have longer histories, which is no leak.
    assert result["card"]["leaks"] == []
    promotion = result["promotion"]
    assert promotion["evidence"]["gain"] > 0
    assert not promotion["promoted"]


@pytest.mark.slow
def test_filtered_candidate_does_not_replace_unfiltered_champion(trained_app):
    import_later_months(trained_app, 12)
    assert "only some" in train_if_better(trained_app, tariff="domestic")["promotion"]["reason"]


@pytest.mark.slow
def test_model_activated_during_training_stays_active(trained_app):
    other_model_id = trained_app.run_command(
        "train", **FAST_OPTIONS, single_model=True, no_activate=True
    )["model_id"]
    import_later_months(trained_app, 12)

    def activate_other_model(fraction, step):
        if step == "Refitting on every visit":
            trained_app.run_command("models", "activate", other_model_id)

    request = TrainingRequest(**FAST_OPTIONS, if_better=True)
    result = run_job_inline(
        trained_app.database, Settings(), "training", request, progress=activate_other_model
    )
    assert "activated meanwhile" in result["promotion"]["reason"]
    assert trained_app.run_command("models", "show")["id"] == other_model_id


def test_campaign_uses_one_model_despite_concurrent_activation(trained_app):
    other_model_id = trained_app.run_command(
        "train", **FAST_OPTIONS, single_model=True, no_activate=True
    )["model_id"]
    expected_leads = trained_app.run_command("campaign", "create", size=20, model=1)["leads"]
    with trained_app.database.transaction() as connection:
        close_campaign(connection, 1)

    def activate_other_model(fraction, step):
        trained_app.run_command("models", "activate", other_model_id)

    campaign = run_job_inline(
        trained_app.database,
        Settings(),
        "campaign",
        CampaignRequest(size=20),
        progress=activate_other_model,
    )
    assert trained_app.run_command("campaign", "report", campaign["id"])["leads"] == expected_leads
    assert trained_app.run_command("campaign", "create", size=1)["model_id"] == other_model_id


@pytest.mark.slow
def test_each_rollback_undoes_one_activation(trained_app):
    for seed in (1, 2):
        trained_app.run_command("train", **FAST_OPTIONS, single_model=True, seed=seed)
    assert [trained_app.run_command("models", "rollback")["id"] for _ in range(2)] == [2, 1]
    assert "No earlier model" in trained_app.run_failing_command("models", "rollback")


def test_if_better_replaces_an_outdated_model_without_comparison(trained_app):
    with trained_app.database.transaction() as connection:
        connection.exec_driver_sql("UPDATE models SET format_version = 99")
    assert "format 99" in trained_app.run_failing_command("score", model=1)
    assert train_if_better(trained_app)["promotion"]["reason"] == "No usable model was active."
    assert trained_app.run_command("score")["model_id"] == 2
