"""Recalibration on the outcomes of leads."""

import numpy as np
import polars as pl
import pytest

from models.ensemble.recalibration import ProbabilityCorrection, fit_recalibration


def build_outcomes(count, hit_count, probability, is_random=True, is_other_model=False):
    # The hits are evenly spread, so that every prefix has the same hit rate.
    is_loss = np.diff(np.arange(count + 1) * hit_count // count) > 0
    return pl.DataFrame({"loss": is_loss}).with_columns(
        probability=probability, is_random=is_random, is_other_model=is_other_model
    )


def correct_probability(recalibration, probability):
    return recalibration.correction.apply(np.array([probability]))[0]


@pytest.mark.parametrize(("count", "hit_count", "probability"), [(99, 50, 0.2), (150, 9, 0.06)])
def test_few_random_inspections_or_hits_give_no_correction(count, hit_count, probability):
    ranked = build_outcomes(1000, 300, 0.6, is_random=False)
    assert not fit_recalibration(pl.concat([build_outcomes(count, hit_count, probability), ranked]))


def test_correction_approaches_random_hit_rate_as_sample_grows():
    small, large = (fit_recalibration(build_outcomes(n, n // 20, 0.1)) for n in (120, 10_000))
    assert 0.06 < correct_probability(small, 0.1) < 0.08
    assert correct_probability(large, 0.1) == pytest.approx(0.05, abs=0.002)
    assert (large.random_count, large.random_hits, large.predicted_hits) == (10_000, 500, 1000)
    assert not large.is_optimistic


def test_hit_variance_is_that_of_the_measured_rate():
    recalibration = fit_recalibration(build_outcomes(10_000, 1000, 0.1))
    expected = 1000**2 * 0.1 * 0.9 / 10_000
    variance = recalibration.compute_hit_variance(np.full(1000, 0.1))
    assert variance == pytest.approx(expected, rel=0.02)


def test_ranked_leads_keep_accurate_high_probabilities():
    random = build_outcomes(1000, 25, 0.05)
    ranked = build_outcomes(1000, 600, 0.6, is_random=False)
    assert correct_probability(fit_recalibration(random), 0.6) < 0.58
    recalibration = fit_recalibration(pl.concat([random, ranked]))
    assert correct_probability(recalibration, 0.6) == pytest.approx(0.6, abs=0.013)
    assert correct_probability(recalibration, 0.05) < 0.035


def test_leads_of_other_models_are_weaker_evidence():
    own, other = (
        fit_recalibration(build_outcomes(10_000, 500, 0.1, is_other_model=is_other_model))
        for is_other_model in (False, True)
    )
    assert correct_probability(own, 0.1) < correct_probability(other, 0.1) < 0.06
    assert other.covariance[0][0] > own.covariance[0][0] + 0.01


def test_correction_that_stays_above_the_sample_is_optimistic():
    assert fit_recalibration(build_outcomes(900, 0, 0.05)).is_optimistic


@pytest.mark.parametrize("shifts", [(1.9, -1.9), (-1.9, 1.9), (-0.5, 0.1)])
def test_correction_preserves_order_and_can_be_reverted(shifts):
    probabilities = np.linspace(0.001, 0.999, 999)
    correction = ProbabilityCorrection(*shifts)
    corrected = correction.apply(probabilities)
    assert (np.diff(corrected) > 0).all()
    assert correction.revert(corrected) == pytest.approx(probabilities)
