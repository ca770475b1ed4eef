"""Tests of the recovery model."""

import numpy as np
import polars as pl
import pytest

from models.ensemble.recovery import (
    LEVEL_FEATURES,
    MIN_RECOVERY_COUNT,
    RecoveryModel,
    fit_recovery_model,
)

INPUT_COLUMNS = (
    *LEVEL_FEATURES,
    *("vs_peers_12m_then", "months_since_step_vs_peers"),
    *("step_down_vs_peers_then", "step_down_vs_peers_now"),
)


def build_feature_rows(**columns):
    return pl.DataFrame(columns).with_columns(
        pl.lit(None, pl.Float64).alias(name) for name in INPUT_COLUMNS if name not in columns
    )


def build_losses(count, factor):
    """Return losses that recover `factor` times the monthly consumption, with noise."""
    rng = np.random.default_rng(0)
    consumption = rng.lognormal(5, 1, count)
    recovered = factor * consumption * rng.gamma(20, 1 / 20, count)
    return build_feature_rows(use_12m=consumption, recovered=recovered, loss=[True] * count)


def test_heuristic_estimate_covers_months_since_step():
    feature_rows = build_feature_rows(
        use_12m=[150.0],
        vs_peers_12m_then=200.0,
        step_down_vs_peers_then=1.0,
        step_down_vs_peers_now=0.25,
        months_since_step_vs_peers=8.0,
    )
    assert RecoveryModel()(feature_rows) == pytest.approx([0.75 * 200 * 8])


def test_heuristic_estimate_is_zero_for_missing_or_negative_consumption():
    estimates = RecoveryModel()(build_feature_rows(use_12m=[None, float("nan"), -5.0, 300.0]))
    assert estimates == pytest.approx([0, 0, 0, 1200])


def test_fitted_model_beats_heuristic_and_extrapolates():
    losses = build_losses(400, factor=20)
    recovery, summary = fit_recovery_model(losses, np.arange(400) >= 300)
    assert summary.held_out.learnt.total_over_actual == pytest.approx(1, abs=0.15)
    assert summary.held_out.rule.total_over_actual < 0.3
    assert recovery(build_feature_rows(use_12m=[1e5])) == pytest.approx([2e6], rel=0.25)


def test_fitted_model_is_robust_to_one_outlier():
    losses = build_losses(400, factor=20)
    with_outlier = losses.with_columns(losses["recovered"].clone().scatter(0, 1e12))
    recovery, _ = fit_recovery_model(with_outlier, np.zeros(400, bool))
    assert recovery(build_feature_rows(use_12m=[150.0])) == pytest.approx([3000], rel=0.15)


def test_too_few_recoveries_return_heuristic_model():
    count = MIN_RECOVERY_COUNT - 1
    recovery, summary = fit_recovery_model(build_losses(count, factor=20), np.zeros(count, bool))
    assert recovery == RecoveryModel()
    assert summary.model_dump() == {"recoveries": count, "learnt": False}
