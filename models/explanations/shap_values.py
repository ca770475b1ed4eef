"""The SHAP values of every feature, on the scale of a customer's score."""

import numpy as np
import polars as pl

from models.core.arrays import FloatArray
from models.ensemble.model import LossTypeEnsemble


def compute_score_shap_values(
    feature_rows: pl.DataFrame, member_names: pl.Series, ensemble: LossTypeEnsemble
) -> pl.DataFrame:
    """Return `base_value` and a column per input feature, whose sum is the log-odds of `score`.

    `member_names` is the `member` column of the scores of `feature_rows`. A member's calibration
    is linear in its log-odds, so scaling its SHAP values keeps them exact.
    """
    matrix = ensemble.encoder.encode(feature_rows)
    base_values: FloatArray = np.zeros(len(matrix))
    shap_values: FloatArray = np.zeros(matrix.shape)
    for member in ensemble.members:
        if (mask := (member_names == member.name).to_numpy()).any():
            base_value, member_values = member.booster.explain(matrix[mask])
            base_values[mask] = member.calibration.slope * base_value + member.calibration.intercept
            shap_values[mask] = member.calibration.slope * member_values
    names, feature_values = ensemble.encoder.sum_by_feature(shap_values)
    frame = pl.DataFrame(feature_values, schema=names, orient="row")
    return frame.insert_column(0, pl.Series("base_value", base_values))
