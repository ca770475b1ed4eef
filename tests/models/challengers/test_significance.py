"""Tests of the significance tests between models."""

import numpy as np
import pytest
from scipy import stats

from models.challengers.comparison import classify_difference
from models.challengers.significance import compare_metric

BOOSTER_VALUES = np.array([0.50, 0.52, 0.48, 0.51, 0.49])
GAINS = np.array([0.03, 0.01, 0.02, 0.04, 0.00])


def test_statistics_match_definitions():
    comparison = compare_metric({"booster": BOOSTER_VALUES, "knn": BOOSTER_VALUES + GAINS}, 0.5)
    (pair,) = comparison.pairs
    t_test = stats.ttest_ind(BOOSTER_VALUES + GAINS, BOOSTER_VALUES)
    error = np.sqrt(0.00025 * (1 / 5 + 0.5))
    assert (pair.first, pair.second, pair.difference) == ("knn", "booster", pytest.approx(0.02))
    assert comparison.anova_f == pytest.approx(t_test.statistic**2)
    assert [comparison.anova_p, pair.bonferroni_p] == pytest.approx([t_test.pvalue] * 2)
    assert pair.cohens_d == pytest.approx(t_test.statistic * np.sqrt(2 / 5))
    assert pair.corrected_p == pytest.approx(2 * stats.t.sf(0.02 / error, 4))
    assert pair.high == pytest.approx(0.02 + 2.7764 * error, abs=1e-5)


def test_corrected_p_value_grows_with_challenger_count():
    two_models = {"booster": BOOSTER_VALUES, "knn": BOOSTER_VALUES + GAINS}
    one_challenger = compare_metric(two_models, 0.5).pairs[0]
    two_challengers = compare_metric(two_models | {"mlp": BOOSTER_VALUES - GAINS}, 0.5).pairs[0]
    assert two_challengers.corrected_p == pytest.approx(2 * one_challenger.corrected_p)


@pytest.mark.parametrize(
    ("shift", "expected"), [(0, "no clear difference"), (0.1, "better"), (-0.1, "worse")]
)
def test_corrected_test_is_not_inflated_by_repeats(shift, expected):
    booster = np.tile(BOOSTER_VALUES, 100)
    gains = np.tile(GAINS - 0.01, 100)
    (pair,) = compare_metric({"booster": booster, "knn": booster + gains + shift}, 0.5).pairs
    assert pair.bonferroni_p < 1e-9
    assert classify_difference(pair) == expected


def test_constant_values_have_no_p_value():
    comparison = compare_metric({"booster": np.ones(3), "knn": np.ones(3)}, 0.5)
    assert (comparison.anova_p, comparison.pairs[0].corrected_p) == (None, None)
    assert classify_difference(comparison.pairs[0]) == "no clear difference"
