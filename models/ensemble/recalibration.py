"""Recalibration of a trained ensemble's probabilities on the outcomes of its leads."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from models.core.arrays import FloatArray
from models.ensemble.calibration import to_log_odds, to_probabilities
from models.metrics.ranking import compute_wilson_interval

MIN_RANDOM_INSPECTIONS = 100
# The random inspections must have found, or have been predicted to find, this many losses.
MIN_RANDOM_HITS = 10
# The log-odds at which `low_shift` and `high_shift` apply: probabilities of 1.8% and 50%.
KNOTS = np.array([-4.0, 0.0])
# Of `low_shift`, `high_shift`, and the further shift of other models' leads. The first is the
# widest, since targeted training inspections say least about customers with low scores.
PRIOR_STDS = np.array([0.6, 0.3, 0.15])
PRIOR_CORRELATIONS = np.array([[1, 0.4, 0], [0.4, 1, 0], [0, 0, 1]])
# Less than half the distance of the knots, so that a correction is strictly increasing.
MAX_SHIFT = 1.9
# Shifts are rounded to this step, since any change to them rescores every customer.
SHIFT_STEP = 0.05


@dataclass(frozen=True)
class ProbabilityCorrection:
    """A shift of a probability's log-odds: `low_shift` up to 1.8%, and `high_shift` from 50%.

    Between them the shift is linear in the log-odds. The order of probabilities is preserved.
    """

    low_shift: float
    high_shift: float

    def apply(self, probabilities: FloatArray) -> FloatArray:
        """Return the corrected `probabilities`, in their shape."""
        log_odds = to_log_odds(probabilities)
        return to_probabilities(log_odds + np.interp(log_odds, KNOTS, self._get_shifts()))

    def revert(self, probabilities: FloatArray) -> FloatArray:
        """Return the values that `apply` maps to `probabilities`, in their shape."""
        log_odds, shifts = to_log_odds(probabilities), self._get_shifts()
        return to_probabilities(log_odds - np.interp(log_odds, KNOTS + shifts, shifts))

    def _get_shifts(self) -> FloatArray:
        return np.array([self.low_shift, self.high_shift])


@dataclass(frozen=True)
class Recalibration:
    """A correction, with its uncertainty and the evidence for it."""

    correction: ProbabilityCorrection
    # Of the two shifts: shape (2, 2).
    covariance: list[list[float]]
    random_count: int
    random_hits: int
    # The sum of the random inspections' probabilities before the correction.
    predicted_hits: float
    # Whether the corrected probabilities are still significantly above the random hit rate.
    is_optimistic: bool

    def compute_hit_variance(self, probabilities: FloatArray) -> float:
        """Return the variance of the sum of corrected `probabilities`, of shape (leads,).

        It is the part that is due to the uncertain correction, by the delta method.
        """
        weights = _compute_knot_weights(to_log_odds(self.correction.revert(probabilities)))
        gradient = (probabilities * (1 - probabilities)) @ weights
        return float(gradient @ np.array(self.covariance) @ gradient)


def fit_recalibration(outcomes: pl.DataFrame) -> Recalibration | None:
    """Fit a correction by maximum a posteriori estimation, or return None for too few outcomes.

    Leads that a ranking selected depend on the features alone, so they are unbiased evidence about
    high probabilities, which a random sample has few of.

    Args:
        outcomes: A row per inspected lead, latest first, with `loss`, `probability` (uncorrected,
            from before the inspection), `is_random` and `is_other_model`.
    """
    from scipy.optimize import minimize

    random_rows = outcomes.filter("is_random")
    random_count = random_rows.height
    random_hits, predicted_hits = random_rows.select(pl.sum("loss", "probability")).row(0)
    if random_count < MIN_RANDOM_INSPECTIONS or max(random_hits, predicted_hits) < MIN_RANDOM_HITS:
        return None
    # More of these would determine both shifts, and so override the random sample at the low end.
    rows = pl.concat([random_rows, outcomes.remove("is_random").head(random_count)])
    log_odds = to_log_odds(rows["probability"].to_numpy())
    labels = rows["loss"].to_numpy()
    inputs = np.column_stack([_compute_knot_weights(log_odds), rows["is_other_model"].to_numpy()])
    precision = np.linalg.inv(np.outer(PRIOR_STDS, PRIOR_STDS) * PRIOR_CORRELATIONS)

    def compute_cost_and_gradient(shifts: FloatArray) -> tuple[float, FloatArray]:
        corrected = log_odds + inputs @ shifts
        log_loss = (np.logaddexp(0, corrected) - labels * corrected).sum()
        gradient = (to_probabilities(corrected) - labels) @ inputs + precision @ shifts
        return log_loss + shifts @ precision @ shifts / 2, gradient

    bounds = [(-MAX_SHIFT, MAX_SHIFT)] * 3
    optimum = minimize(compute_cost_and_gradient, np.zeros(3), jac=True, bounds=bounds).x
    fitted = to_probabilities(log_odds + inputs @ optimum)
    hessian = (inputs.T * fitted * (1 - fitted)) @ inputs + precision
    _, max_hit_rate = compute_wilson_interval(random_hits, random_count)
    return Recalibration(
        ProbabilityCorrection(
            *(round(round(shift / SHIFT_STEP) * SHIFT_STEP, 2) for shift in optimum[:2])
        ),
        covariance=np.linalg.inv(hessian)[:2, :2].round(6).tolist(),
        random_count=random_count,
        random_hits=random_hits,
        predicted_hits=round(predicted_hits, 3),
        is_optimistic=bool(fitted[:random_count].mean() > max_hit_rate),
    )


def _compute_knot_weights(log_odds: FloatArray) -> FloatArray:
    """Return the weight of each knot's shift, of shape (rows, 2)."""
    high_weights = np.interp(log_odds, KNOTS, [0, 1])
    return np.column_stack([1 - high_weights, high_weights])
