"""Tests of the confidence interval for a ratio of proportions."""

import numpy as np
import pytest

from models.metrics.confidence_intervals import compute_ratio_interval


def test_ratio_interval_has_nominal_coverage_at_small_counts():
    rng = np.random.default_rng(0)
    draws = zip(rng.binomial(90, 0.4, 1000), rng.binomial(30, 0.08, 1000), strict=True)
    intervals = [
        compute_ratio_interval(int(hits), 90, int(reference_hits), 30)
        for hits, reference_hits in draws
    ]
    coverage = np.mean([low <= 5 <= (high or np.inf) for low, high in intervals])
    assert coverage == pytest.approx(0.95, abs=0.025)


def test_ratio_interval_handles_zero_and_full_hit_counts():
    assert compute_ratio_interval(0, 10, 0, 10) == (0, None)
    low, high = compute_ratio_interval(10, 10, 10, 10)
    assert low == pytest.approx(1 / high)
    assert 0.5 < low < 1
