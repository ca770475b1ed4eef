"""A weighted ratio estimator of the annual loss, with partial pooling across regions.

A customer's expected loss is a ratio times `probability` times `size`, and its variance is
proportional to `probability` times `size` squared. The best linear estimator of the ratio is then
the sum of loss / `size` over the sum of `probability`, so no large customer dominates a sample.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from models.core.arrays import BoolArray, FloatArray

MIN_SAMPLE_SIZE = 100
CONFIDENCE = 0.95
# On the log scale: the error of assuming one ratio for all sizes and probabilities.
MODEL_ERROR_STD = 0.12
# On the log scale: the prior difference between a region's ratio and the common one.
REGION_STD = 0.25
# The upper bound allows that inspectors miss this fraction of the losses, which no sample can show.
MISSED_LOSS_ALLOWANCE = 0.1
# A loss beyond this multiple of its `size` is clipped: it may be mistyped, and is repaired.
MAX_RELATIVE_LOSS = 10.0
# Priors with the weight of `PRIOR_LOSS_COUNT` losses: `recovered` / `size`, whose two terms are
# equal for a typical customer, and the squared coefficient of variation of loss / `size`.
PRIOR_RELATIVE_RECOVERY = 0.5
PRIOR_SQUARED_VARIATION = 1.0
PRIOR_LOSS_COUNT = 5


class Estimate(NamedTuple):
    """Energy a year, with its interval."""

    energy: float
    low: float
    high: float


@dataclass(frozen=True)
class LossEstimator:
    """A fitted estimator. Arrays have shape (regions,), in the order of `region_keys`."""

    region_keys: list[str]
    # Over the population: `auxiliary` and `auxiliary_square`. 0 for a region of the sample only.
    auxiliary: FloatArray
    auxiliary_square: FloatArray
    # Over the sample: the sums of `probability` and of loss / `size`.
    predicted: FloatArray
    observed: FloatArray
    # The number of equally large losses that would give the same precision.
    effective_loss_count: float
    # The relative variance that is due to losses without `recovered`.
    imputation_variance: float

    @classmethod
    def fit(cls, sample: pl.DataFrame, regions: pl.DataFrame) -> Self:
        """Fit the estimator.

        Args:
            sample: A row per random inspection with an outcome: `region_key`, `loss`, `recovered`,
                `loss_months`, and `probability` (null without a model) and `size` before it.
            regions: From `sum_regions`.
        """
        relative_losses, dispersion, imputation_variance = _compute_relative_losses(sample)
        sums = (
            sample.with_columns(observed=relative_losses)
            .group_by("region_key")
            .agg(pl.sum("observed"), predicted=pl.col("probability").fill_null(1).sum())
        )
        rows = regions.join(sums, "region_key", "full", coalesce=True).sort("region_key")
        auxiliary, auxiliary_square, predicted, observed = (
            rows[name].fill_null(0).to_numpy()
            for name in ("auxiliary", "auxiliary_square", "predicted", "observed")
        )
        return cls(
            rows["region_key"].to_list(),
            auxiliary,
            auxiliary_square,
            predicted,
            observed,
            sample["loss"].to_numpy().sum() / dispersion,
            imputation_variance,
        )

    def estimate_loss(self, is_selected: BoolArray) -> Estimate:
        """Estimate the total loss of the selected regions. Estimates of regions add up."""
        from scipy.special import gammaincinv, ndtri

        if not (auxiliary := float(self.auxiliary @ is_selected)):
            return Estimate(0, 0, 0)
        quantile = (1 + CONFIDENCE) / 2
        predicted_sum = self.predicted.sum()
        if not self.effective_loss_count:
            loss_size = PRIOR_RELATIVE_RECOVERY * (1 + PRIOR_SQUARED_VARIATION)
            high = gammaincinv(1, quantile) * loss_size / predicted_sum * auxiliary
            return Estimate(0, 0, high / (1 - MISSED_LOSS_ALLOWANCE))

        # The estimate is linear in the regions' own ratios, with `weights` that sum to 1.
        target_shares = self.auxiliary * is_selected / auxiliary
        sample_shares = self.predicted / predicted_sum
        loss_counts = self.effective_loss_count * sample_shares
        pooling = 1 / (1 + loss_counts * REGION_STD**2)
        weights = target_shares * (1 - pooling) + (target_shares @ pooling) * sample_shares
        is_sampled = sample_shares > 0
        own_ratios = self.observed[is_sampled] / self.predicted[is_sampled]
        energy = float(auxiliary * weights[is_sampled] @ own_ratios)

        # Sampling error: the gamma interval of a weighted sum of Poisson counts.
        shape = 1 / (weights[is_sampled] ** 2 / loss_counts[is_sampled]).sum()
        low_factor, high_factor = gammaincinv([shape, shape + 1], [1 - quantile, quantile]) / shape
        # Which customers have a loss is random too, which matters where a few are very large.
        population_variance = (self.auxiliary_square @ is_selected / auxiliary**2) * (
            predicted_sum / self.effective_loss_count
        )
        margin = ndtri(quantile) * math.sqrt(
            MODEL_ERROR_STD**2
            + REGION_STD**2 * ((weights - target_shares) ** 2).sum()
            + math.log1p(population_variance)
            + self.imputation_variance
        )
        return Estimate(
            energy,
            energy * math.exp(-math.hypot(math.log(low_factor), margin)),
            energy
            * math.exp(math.hypot(math.log(high_factor), margin))
            / (1 - MISSED_LOSS_ALLOWANCE),
        )

    def estimate_region_loss(self, region_key: str) -> Estimate:
        """Estimate the loss of one region."""
        return self.estimate_loss(np.array([key == region_key for key in self.region_keys]))


def _compute_relative_losses(sample: pl.DataFrame) -> tuple[FloatArray, float, float]:
    """Return each row's annual loss / `size`, their dispersion, and the imputation variance.

    The dispersion is 1 plus the squared coefficient of variation among the losses. A loss without
    a positive `recovered` gets the mean `recovered` / `size` of the others.
    """
    is_loss = sample["loss"].to_numpy()
    recoveries = (sample["recovered"].fill_null(0) / sample["size"]).to_numpy()
    recoveries = recoveries.clip(max=MAX_RELATIVE_LOSS)
    is_measured = is_loss & (recoveries > 0)
    weight = is_measured.sum() + PRIOR_LOSS_COUNT
    mean_recovery = (recoveries @ is_measured + PRIOR_LOSS_COUNT * PRIOR_RELATIVE_RECOVERY) / weight
    annual = (
        np.where(is_measured, recoveries, mean_recovery) * 12 / sample["loss_months"].to_numpy()
    )
    relative_losses = annual.clip(max=MAX_RELATIVE_LOSS) * is_loss
    measured = relative_losses[is_measured]
    squared_deviation = ((measured / measured.mean() - 1) ** 2).sum() if len(measured) else 0
    squared_variation = (squared_deviation + PRIOR_LOSS_COUNT * PRIOR_SQUARED_VARIATION) / weight
    imputed_fraction = 1 - is_measured.sum() / is_loss.sum() if is_loss.any() else 0
    return relative_losses, 1 + squared_variation, imputed_fraction**2 * squared_variation / weight
