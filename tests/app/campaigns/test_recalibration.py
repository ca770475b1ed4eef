"""Recalibration of scores and forecasts by the outcomes of random leads."""

import numpy as np
import polars as pl
import pytest

from tests.app.campaigns.helpers import create_campaign_report, list_lead_ids
from tests.app.fieldwork import build_inspection


def record_outcomes(harness, leads, factor):
    """Record losses at `factor` times the predicted rate, in every part of the ranking."""
    hit_counts = np.cumsum([0, *(factor * lead["probability"] for lead in leads)]).round()
    inspections = [
        build_inspection(lead["customer_id"], "ntl" if hit_count else "clean")
        for lead, hit_count in zip(leads, np.diff(hit_counts), strict=True)
    ]
    return harness.import_records("inspections", inspections)


def test_random_outcomes_recalibrate_probabilities_and_keep_scores(trained_app):
    first = create_campaign_report(trained_app, size=400, random_share=1, seed=1)
    assert (first["forecast"]["optimistic"], first["forecast"]["recalibration"]) == (True, None)
    predicted_hits = sum(lead["probability"] for lead in first["leads"])
    record_outcomes(trained_app, first["leads"], 0.6)

    second = create_campaign_report(trained_app, size=30)
    forecast, lead = second["forecast"], second["leads"][-1]
    assert not forecast["optimistic"]
    assert any("recalibrated on 400 random inspections" in note for note in second["notes"])
    probabilities = pl.Series([lead["probability"] for lead in second["leads"]])
    sampling_margin = 1.96 * (probabilities * (1 - probabilities)).sum() ** 0.5
    assert forecast["hits_interval"][1] - forecast["hits"] > 1.05 * sampling_margin

    single = trained_app.http.get(f"/v1/customers/{lead['customer_id']}/score").json()
    assert single["recalibration"] == forecast["recalibration"]
    scores = trained_app.export_table("score")
    batch = scores.row(by_predicate=pl.col("customer_id") == lead["customer_id"], named=True)
    for name in ("score", "probability", "expected_recovery"):
        assert single[name] == batch[name] == lead[name]
    assert scores["score"].equals(scores.select(pl.max_horizontal("^score_.*$")).to_series())
    sampled = scores.filter(pl.col("customer_id").is_in(list_lead_ids(first)))
    assert 0.55 < sampled["probability"].sum() / predicted_hits < 0.9

    unsampled = scores.join(sampled, "customer_id", "anti").sort("probability")
    median = unsampled.row(unsampled.height // 2, named=True)
    path = f"/v1/customers/{median['customer_id']}/score"
    dated = trained_app.http.get(path, params={"as_of": second["as_of"]}).json()
    assert dated["recalibration"] is None
    assert dated["probability"] > 1.1 * median["probability"]

    # Leads that were corrected, and that find what they predict, confirm the correction.
    third = create_campaign_report(trained_app, size=400, random_share=1, seed=2)
    record_outcomes(trained_app, third["leads"], 1)
    refitted = trained_app.run_command("score")["recalibration"]
    assert refitted == pytest.approx(forecast["recalibration"], abs=0.16)
