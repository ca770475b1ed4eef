"""Class rebalancing by undersampling, SMOTE or ADASYN. Test rows are never resampled."""

import numpy as np

from models.core.arrays import BoolArray, FloatArray
from models.core.types import Resampling

# A fixed factor, not a fixed class ratio: it shifts the odds of every fold equally, so one
# calibration is valid for all folds.
RESAMPLING_FACTOR = 3
NEIGHBOUR_COUNT = 5


def resample(
    method: Resampling, matrix: FloatArray, labels: BoolArray, numeric_count: int, seed: int
) -> tuple[FloatArray, BoolArray]:
    """Return `matrix` (rows, columns) and `labels` (rows,) with fewer negatives or more positives.

    The first `numeric_count` columns are numeric features, and the others encode categories.
    """
    if method == "none":
        return matrix, labels
    if method == "undersample":
        from imblearn.under_sampling import RandomUnderSampler

        negative_count = max(int((~labels).sum()) // RESAMPLING_FACTOR, 1)
        sampler = RandomUnderSampler(sampling_strategy={False: negative_count}, random_state=seed)
        indexes, _ = sampler.fit_resample(np.arange(len(labels))[:, None], labels)
        indexes = np.sort(indexes.ravel())
        return matrix[indexes], labels[indexes]
    synthetic_rows = _generate_positives(method, matrix, labels, numeric_count, seed)
    synthetic_labels = np.ones(len(synthetic_rows), bool)
    return np.vstack([matrix, synthetic_rows]), np.append(labels, synthetic_labels)


def _generate_positives(
    method: Resampling, matrix: FloatArray, labels: BoolArray, numeric_count: int, seed: int
) -> FloatArray:
    from sklearn.neighbors import NearestNeighbors

    if labels.sum() < 2 or numeric_count == 0:
        return np.repeat(matrix[labels], RESAMPLING_FACTOR - 1, axis=0)
    # The samplers measure distances and reject NaN: compress long tails, standardize, and impute
    # the mean.
    numeric = matrix[:, :numeric_count]
    compressed = np.ma.masked_invalid(np.arcsinh(numeric.astype(np.float64)))
    means = compressed.mean(axis=0).filled(0)
    deviations = compressed.std(axis=0).filled(0)
    deviations[deviations == 0] = 1
    points = ((compressed - means) / deviations).filled(0)
    synthetic_points = _interpolate_positives(method, points, labels, seed)

    # A synthetic row copies its categories and missing values from the nearest real positive.
    neighbours = NearestNeighbors(n_neighbors=1).fit(points[labels])
    nearest_indexes = neighbours.kneighbors(synthetic_points, return_distance=False).ravel()
    rows: FloatArray = matrix[labels][nearest_indexes]
    values = np.sinh(synthetic_points * deviations + means)
    is_integer_column = ~(numeric % 1 > 0).any(axis=0)
    values[:, is_integer_column] = values[:, is_integer_column].round()
    # The inverse transform turns 0 into 1e-16, by which a tree could identify synthetic rows.
    nearest_values = rows[:, :numeric_count]
    copy_mask = np.isnan(nearest_values) | (np.abs(values - nearest_values) < 1e-9)
    rows[:, :numeric_count] = np.where(copy_mask, nearest_values, values)
    return rows


def _interpolate_positives(
    method: Resampling, points: FloatArray, labels: BoolArray, seed: int
) -> FloatArray:
    """Return only the points that SMOTE or ADASYN adds."""
    from imblearn.over_sampling import ADASYN, SMOTE

    strategy = {True: RESAMPLING_FACTOR * int(labels.sum())}
    neighbour_count = min(NEIGHBOUR_COUNT, int(labels.sum()) - 1)
    if method == "adasyn":
        adasyn = ADASYN(sampling_strategy=strategy, n_neighbors=neighbour_count, random_state=seed)
        try:
            return np.asarray(adasyn.fit_resample(points, labels)[0][len(points) :])
        except RuntimeError, ValueError:
            # No positive is nearer the class boundary than another, so ADASYN reduces to SMOTE.
            pass
    smote = SMOTE(sampling_strategy=strategy, k_neighbors=neighbour_count, random_state=seed)
    return np.asarray(smote.fit_resample(points, labels)[0][len(points) :])
