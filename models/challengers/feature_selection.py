"""Feature selection by permutation importance."""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from models.core.arrays import BoolArray, FloatArray, IntArray
from models.metrics.ranking import compute_average_precision

SUBSET_SIZES = (7, 14, 28)


def select_columns(
    matrix: FloatArray,
    is_loss: BoolArray,
    training_mask: BoolArray,
    validation_mask: BoolArray,
    seed: int,
) -> IntArray:
    """Return the indexes of the most important columns of `matrix` (rows, columns).

    The count is the one of `SUBSET_SIZES` with the best average precision on `validation_mask`.
    """
    rng = np.random.default_rng(seed)
    validation_matrix = matrix[validation_mask]

    def fit_forest(columns: IntArray) -> Any:
        forest = RandomForestClassifier(25, min_samples_leaf=5, random_state=seed)
        return forest.fit(matrix[training_mask][:, columns], is_loss[training_mask])

    def evaluate_forest(forest: Any, rows: FloatArray) -> float:
        return compute_average_precision(is_loss[validation_mask], forest.predict_proba(rows)[:, 1])

    full_forest = fit_forest(np.arange(matrix.shape[1]))
    permuted_precisions = np.full(matrix.shape[1], evaluate_forest(full_forest, validation_matrix))
    # Unlike `sklearn.inspection.permutation_importance`, this skips columns that no tree reads.
    for column in np.flatnonzero(full_forest.feature_importances_):
        permuted = validation_matrix.copy()
        permuted[:, column] = rng.permutation(validation_matrix[:, column])
        permuted_precisions[column] = evaluate_forest(full_forest, permuted)
    ranked_columns = np.lexsort((-full_forest.feature_importances_, permuted_precisions))
    return max(
        (ranked_columns[:size] for size in SUBSET_SIZES),
        key=lambda columns: evaluate_forest(fit_forest(columns), validation_matrix[:, columns]),
    )
