"""Platt scaling: from a model's log-odds to calibrated probabilities."""

from dataclasses import dataclass

import numpy as np

from models.core.arrays import BoolArray, FloatArray

# The slope has a normal prior around 1, so few positives leave the log-odds nearly unscaled.
SLOPE_PRIOR_STD = 0.5
MIN_SLOPE = 0.05


@dataclass(frozen=True)
class Calibration:
    """A strictly increasing sigmoid, which preserves the ranking and creates no ties."""

    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, log_odds: FloatArray) -> FloatArray:
        """Return the probabilities, in the shape of `log_odds`."""
        return to_probabilities(self.slope * log_odds + self.intercept)


def to_log_odds(probabilities: FloatArray) -> FloatArray:
    """Return the log-odds of `probabilities`, in their shape. They are finite for 0 and 1."""
    clipped = probabilities.clip(1e-15, 1 - 1e-15)
    return np.asarray(np.log(clipped / (1 - clipped)))


def fit_calibration(
    log_odds: FloatArray, labels: BoolArray, weights: FloatArray | None = None
) -> Calibration:
    """Fit a calibration by maximum a posteriori estimation. All arrays have shape (rows,).

    `log_odds` must be out-of-sample predictions, for rows that were not resampled.
    """
    from scipy.optimize import minimize

    row_weights = np.ones(len(log_odds)) if weights is None else weights

    def compute_cost_and_gradient(parameters: FloatArray) -> tuple[float, FloatArray]:
        slope, intercept = parameters
        scaled = slope * log_odds + intercept
        errors = row_weights * (to_probabilities(scaled) - labels)
        log_loss = row_weights @ (np.logaddexp(0, scaled) - labels * scaled)
        slope_z_score = (slope - 1) / SLOPE_PRIOR_STD
        gradient = np.array([errors @ log_odds + slope_z_score / SLOPE_PRIOR_STD, errors.sum()])
        return log_loss + slope_z_score**2 / 2, gradient

    bounds = [(MIN_SLOPE, None), (None, None)]
    optimum = minimize(compute_cost_and_gradient, [1.0, 0.0], jac=True, bounds=bounds)
    return Calibration(*optimum.x.tolist())


@np.errstate(over="ignore")
def to_probabilities(log_odds: FloatArray) -> FloatArray:
    """Return `scipy.special.expit(log_odds)`, whose import would add 0.2 s to each command."""
    return np.asarray(1 / (1 + np.exp(-log_odds)))
