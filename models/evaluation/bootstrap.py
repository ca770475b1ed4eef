"""Metrics with 95% intervals, from a seeded Bayesian bootstrap clustered by customer.

In every array of draws, index 0 is the point estimate and the others are the bootstrap draws.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from models.core.arrays import BoolArray, FloatArray, hash_ids
from models.evaluation.estimates import Curve, Estimate, RankingEstimates
from models.metrics.ranking import compute_dense_ranks, compute_wilson_interval

DRAW_COUNT = 400
TOP_FRACTION = 0.1
CURVE_GRID = np.linspace(0, 1, 51)
CURVE_NAMES = ("gains", "precision_recall", "roc")


def build_estimate(draws: FloatArray) -> Estimate:
    """Return the point estimate and the percentile interval of `draws`, of shape (draws,)."""
    low, high = np.quantile(draws[1:], [0.025, 0.975])
    return Estimate(value=draws[0], low=min(low, draws[0]), high=max(high, draws[0]))


def build_rate_estimate(draws: FloatArray, customer_count: int) -> Estimate:
    """Return `build_estimate` of a rate, but with the Wilson interval if the rate is 0 or 1."""
    if draws[0] not in (0, 1):
        return build_estimate(draws)
    # All draws are equal, so the percentile interval would have zero width.
    low, high = compute_wilson_interval(customer_count * int(draws[0]), customer_count)
    return Estimate(value=draws[0], low=low, high=high)


def compute_top_k_weights(scores: FloatArray, k: float) -> FloatArray:
    """Return 1 for each row in the top `k` and 0 for the rest, splitting a tie at the threshold."""
    ranks = compute_dense_ranks(scores)
    tie_counts = np.bincount(ranks)
    higher_counts = tie_counts.cumsum() - tie_counts
    return np.asarray(((k - higher_counts) / tie_counts).clip(0, 1)[ranks])


@dataclass(frozen=True)
class BootstrapDraws:
    """The draws for one set of scores. Draws from the same rows and seed are paired."""

    # Shape (draws, 3): average precision, AUC, and the hit rate in the top `TOP_FRACTION`.
    metrics: FloatArray
    # For each of `CURVE_NAMES`, the y values in shape (draws, points of `CURVE_GRID`).
    curves: dict[str, FloatArray]

    def summarize_metrics(self) -> RankingEstimates:
        """Return each metric with its interval."""
        return _build_ranking_estimates(self.metrics)

    def summarize_gain(self, baseline: BootstrapDraws) -> RankingEstimates:
        """Return each metric's paired difference from `baseline`, with its interval."""
        return _build_ranking_estimates(self.metrics - baseline.metrics)

    def summarize_curves(self) -> dict[str, Curve]:
        """Return each curve, with an interval at each point."""
        return {
            name: Curve(x=CURVE_GRID.tolist(), y=[build_estimate(point) for point in draws.T])
            for name, draws in self.curves.items()
        }


class Bootstrap:
    """A bootstrap over rows with `customer_id` and `loss`, independent of their order."""

    def __init__(self, rows: pl.DataFrame, seed: int) -> None:
        self._is_loss: BoolArray = rows["loss"].to_numpy()
        hashes, self._customer_indexes = np.unique(
            hash_ids(rows["customer_id"]), return_inverse=True
        )
        self._customer_count = len(hashes)
        self._seed = seed

    def iter_weights(self) -> Iterator[FloatArray]:
        """Yield weights of shape (rows,): ones, then each draw's.

        No weight is 0, so every draw has both classes if the rows do.
        """
        rng = np.random.default_rng(self._seed)
        yield np.ones(len(self._is_loss))
        for _ in range(DRAW_COUNT):
            yield rng.standard_exponential(self._customer_count)[self._customer_indexes]

    def estimate_rate(self, values: BoolArray | FloatArray) -> Estimate:
        """Return the mean of `values`, of shape (rows,) and from 0 to 1, with its interval."""
        draws = [(weights * values).sum() / weights.sum() for weights in self.iter_weights()]
        return build_rate_estimate(np.array(draws), self._customer_count)

    def evaluate_scores(self, scores: FloatArray) -> BootstrapDraws:
        """Draw the metrics and curves of `scores`, of shape (rows,). Both classes must occur."""
        ranks = compute_dense_ranks(scores)
        metrics = []
        curves = []
        for weights in self.iter_weights():
            # Cumulative weights at each distinct threshold, after a leading 0.
            true_positives = np.append(0, np.bincount(ranks, weights * self._is_loss).cumsum())
            false_positives = np.append(0, np.bincount(ranks, weights * ~self._is_loss).cumsum())
            selected = true_positives + false_positives
            recall = true_positives / true_positives[-1]
            false_positive_rate = false_positives / false_positives[-1]
            selected_fraction = selected / selected[-1]
            precision = true_positives[1:] / selected[1:]

            average_precision = np.diff(recall) @ precision
            auc = np.trapezoid(recall, false_positive_rate)
            top_hits = np.interp(TOP_FRACTION, selected_fraction, true_positives)
            metrics.append((average_precision, auc, top_hits / (TOP_FRACTION * selected[-1])))

            gains = np.interp(CURVE_GRID, selected_fraction, recall)
            # Precision is undefined at recall 0, so that point repeats the next.
            threshold_indexes = np.searchsorted(recall[1:], CURVE_GRID.clip(CURVE_GRID[1]))
            roc = np.interp(CURVE_GRID, false_positive_rate, recall)
            curves.append((gains, precision[threshold_indexes], roc))
        curves_by_name = dict(zip(CURVE_NAMES, np.stack(curves, axis=1), strict=True))
        return BootstrapDraws(np.array(metrics), curves_by_name)


def _build_ranking_estimates(metrics: FloatArray) -> RankingEstimates:
    average_precision, auc, top_hit_rate = map(build_estimate, metrics.T)
    return RankingEstimates(average_precision=average_precision, auc=auc, top_hit_rate=top_hit_rate)
