"""Tests of the ranking metrics and significance tests."""

import numpy as np
import pytest

from models.metrics.ranking import (
    compute_average_precision_gain,
    compute_mann_whitney_p_value,
    compute_precision_at_k,
    compute_ranking_metrics,
)

IS_LOSS = np.arange(200) < 40
NOISE = np.random.default_rng(0).normal(size=200)


def test_precision_at_k_splits_ties():
    is_loss = np.array([True, True, False, False, False])
    scores = np.array([9.0, 1, 1, 1, 1])
    assert compute_precision_at_k(is_loss, scores, 2) == pytest.approx((1 + 0.25) / 2)


def test_ranking_metrics_ignore_order_of_tied_rows():
    scores = NOISE.round()
    assert compute_ranking_metrics(IS_LOSS, scores) == compute_ranking_metrics(
        IS_LOSS[::-1], scores[::-1]
    )


def test_average_precision_gain_ignores_order_of_tied_rows():
    candidate = IS_LOSS + NOISE
    baseline = np.zeros(200)
    expected = compute_average_precision_gain(IS_LOSS, candidate, baseline)
    assert compute_average_precision_gain(
        IS_LOSS[::-1], candidate[::-1], baseline
    ) == pytest.approx(expected)


def test_mann_whitney_p_value_is_one_sided():
    assert compute_mann_whitney_p_value(IS_LOSS, IS_LOSS + NOISE) < 0.001
    assert compute_mann_whitney_p_value(IS_LOSS, -1.0 * IS_LOSS) > 0.999


def test_mann_whitney_p_value_is_not_significant_for_constant_scores():
    assert compute_mann_whitney_p_value(IS_LOSS, np.full(200, 0.2)) >= 0.5


def test_average_precision_gain_is_significant_only_for_better_scores():
    gain, standard_error = compute_average_precision_gain(IS_LOSS, 3 * IS_LOSS + NOISE, NOISE)
    assert gain > 4 * standard_error > 0
    assert compute_average_precision_gain(IS_LOSS, NOISE, NOISE) == (0, 0)
