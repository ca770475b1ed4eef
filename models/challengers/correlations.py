"""Rank correlations between the label and the numeric features, for the report only."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from models.challengers.schemas import Correlations
from models.features.feature import Feature

MAX_FEATURE_COUNT = 12


def compute_correlations(inspections: pl.DataFrame, features: Sequence[Feature]) -> Correlations:
    """Return Spearman's correlations among `loss` and the features most correlated with it.

    Missing values are imputed with the median, and constant columns are dropped.
    """
    columns = pl.col("loss", *(feature.name for feature in features if not feature.categorical))
    values = columns.cast(pl.Float64).fill_nan(None)
    ranks = inspections.select(values.fill_null(values.median()).rank())
    ranks = ranks.select(column for column in ranks if column.n_unique() > 1)
    matrix = np.atleast_2d(np.corrcoef(ranks.to_numpy(), rowvar=False))
    # Index 0 is `loss`.
    top_features = 1 + np.argsort(-np.abs(matrix[0, 1:]), kind="stable")[:MAX_FEATURE_COUNT]
    indexes = [0, *top_features]
    return Correlations(
        names=[ranks.columns[index] for index in indexes],
        matrix=matrix[np.ix_(indexes, indexes)].round(3).tolist(),
    )
