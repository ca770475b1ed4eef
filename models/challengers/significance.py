"""Significance tests for models that were evaluated on the same splits."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
from scipy import stats

from models.challengers.schemas import BOOSTER, MetricComparison, ModelName, PairwiseTest
from models.core.arrays import FloatArray

SIGNIFICANCE_LEVEL = 0.05
# A smaller standard deviation is rounding error, and would make any difference significant.
MIN_STANDARD_DEVIATION = 1e-9


def compare_metric(
    values_by_model: Mapping[ModelName, FloatArray], test_to_training_ratio: float
) -> MetricComparison:
    """Return a one-way ANOVA and pairwise t-tests of one metric.

    `values_by_model` has two or more models, the booster first, each with shape (splits,).
    """
    values = np.array(list(values_by_model.values()))
    model_count, split_count = values.shape
    variances = dict(zip(values_by_model, values.var(axis=1, ddof=1), strict=True))
    pooled_variance = float(np.mean(list(variances.values())))
    pooled_degrees_of_freedom = model_count * (split_count - 1)
    pairs = list(combinations(values_by_model, 2))

    def compare_pair(first: ModelName, second: ModelName) -> PairwiseTest:
        differences = values_by_model[first] - values_by_model[second]
        mean = float(differences.mean())
        # Nadeau and Bengio's correction: the splits overlap, so more of them cannot remove the
        # variance that comes from the dataset itself.
        corrected_variance = differences.var(ddof=1) * (1 / split_count + test_to_training_ratio)
        corrected_error = float(np.sqrt(corrected_variance))
        test_count = model_count - 1 if second == BOOSTER else len(pairs)
        margin = corrected_error * stats.t.isf(SIGNIFICANCE_LEVEL / 2 / test_count, split_count - 1)
        pooled_t = _standardize(mean, np.sqrt(2 * pooled_variance / split_count))
        corrected_t = _standardize(mean, corrected_error)
        return PairwiseTest(
            first=first,
            second=second,
            difference=mean,
            cohens_d=_standardize(mean, np.sqrt((variances[first] + variances[second]) / 2)),
            bonferroni_p=_compute_p_value(pooled_t, pooled_degrees_of_freedom, len(pairs)),
            corrected_p=_compute_p_value(corrected_t, split_count - 1, test_count),
            low=mean - margin,
            high=mean + margin,
        )

    anova = stats.f_oneway(*values) if np.sqrt(pooled_variance) > MIN_STANDARD_DEVIATION else None
    return MetricComparison(
        anova_f=None if anova is None else anova.statistic,
        anova_p=None if anova is None else anova.pvalue,
        pairs=[compare_pair(later, earlier) for earlier, later in pairs],
    )


def _standardize(difference: float, deviation: float) -> float | None:
    return float(difference / deviation) if deviation > MIN_STANDARD_DEVIATION else None


def _compute_p_value(t: float | None, degrees_of_freedom: int, test_count: int) -> float | None:
    """Return the two-sided p-value of `t`, with the Bonferroni correction for `test_count`."""
    if t is None:
        return None
    return min(float(2 * stats.t.sf(abs(t), degrees_of_freedom) * test_count), 1.0)
