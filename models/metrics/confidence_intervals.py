"""Confidence interval for the ratio of two proportions."""

import math
from statistics import NormalDist

_MAX_RATIO = 1e12
_BISECTION_STEPS = 50


def compute_ratio_interval(
    hit_count: int,
    trial_count: int,
    reference_hit_count: int,
    reference_trial_count: int,
    confidence: float = 0.95,
) -> tuple[float, float | None]:
    """Return Koopman's score interval for a hit rate divided by a reference hit rate.

    The interval keeps its coverage at small counts. Its upper bound is None if
    `reference_hit_count` is 0.
    """
    z = NormalDist().inv_cdf((1 + confidence) / 2)

    def is_below_bound(ratio: float, z_score: float) -> bool:
        # The maximum-likelihood rates that have this `ratio` solve a quadratic equation.
        a = (trial_count + reference_trial_count) * ratio
        b = (trial_count + reference_hit_count) * ratio + hit_count + reference_trial_count
        c = hit_count + reference_hit_count
        reference_rate = 2 * c / (b + math.sqrt(max(b * b - 4 * a * c, 0)))
        rate = ratio * reference_rate
        variance = (
            rate * (1 - rate) / trial_count
            + ratio**2 * reference_rate * (1 - reference_rate) / reference_trial_count
        )
        difference = hit_count / trial_count - ratio * reference_hit_count / reference_trial_count
        margin = z_score * max(variance, 0) ** 0.5
        # If every trial is a hit, both sides are 0 at ratio 1, which is inside the interval.
        return bool(difference > margin if z_score > 0 else difference >= margin)

    def find_bound(z_score: float) -> float:
        # Bisection on a log scale. A root finder could stop at the spurious root at ratio 1.
        low = 1 / _MAX_RATIO
        high = _MAX_RATIO
        for _ in range(_BISECTION_STEPS):
            middle = math.sqrt(low * high)
            if is_below_bound(middle, z_score):
                low = middle
            else:
                high = middle
        return low

    lower_bound = find_bound(z) if hit_count else 0.0
    upper_bound = find_bound(-z) if reference_hit_count else None
    return lower_bound, upper_bound
