"""Drift of features and scores since a model was trained.

The reference is a sample of all customers at training time. The training inspections are no
reference: they were selected for being unusual, so they differ from the population from the start.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

BIN_COUNT = 10
MAX_CATEGORY_COUNT = 20
# Keeps an empty bin from counting as an infinite change.
MIN_BIN_FRACTION = 0.001

DriftReference = Mapping[str, Mapping[str, Any]]


def build_drift_reference(sample: pl.DataFrame) -> DriftReference:
    """Return, per column, its bins (`values` or `edges`) and the fraction in each (`shares`)."""
    reference = {}
    for column in sample:
        if column.dtype == pl.String:
            counts = column.drop_nulls().rename("value").value_counts()
            frequent = counts.sort("count", "value", descending=True)["value"][:MAX_CATEGORY_COUNT]
            bins: dict[str, Any] = {"values": frequent.to_list()}
        else:
            values = column.cast(pl.Float64).drop_nans().drop_nulls().to_numpy()
            quantiles = np.arange(1, BIN_COUNT) / BIN_COUNT
            edges = np.quantile(values, quantiles) if len(values) else values
            bins = {"edges": np.unique(edges).tolist()}
        reference[column.name] = bins | {"shares": _compute_bin_fractions(column, bins).tolist()}
    return reference


def compute_stability_indexes(reference: DriftReference, sample: pl.DataFrame) -> dict[str, float]:
    """Return the population stability index of each column. Above 0.25 is a large shift."""
    indexes = {}
    for name, bins in reference.items():
        expected = np.maximum(bins["shares"], MIN_BIN_FRACTION)
        actual = np.maximum(_compute_bin_fractions(sample[name], bins), MIN_BIN_FRACTION)
        indexes[name] = float(((actual - expected) * np.log(actual / expected)).sum())
    return indexes


def _compute_bin_fractions(column: pl.Series, bins: Mapping[str, Any]) -> NDArray[np.float64]:
    """Return the fraction of `column` in each bin. An extra last bin holds the missing values."""
    if "values" in bins:
        bin_count = len(bins["values"]) + 1
        codes = column.cast(pl.Enum(bins["values"]), strict=False).to_physical()
        bin_indexes = codes.fill_null(bin_count - 1).to_numpy()
        is_missing = column.is_null().to_numpy()
    else:
        bin_count = len(bins["edges"]) + 1
        values = column.cast(pl.Float64).to_numpy()
        bin_indexes = np.searchsorted(bins["edges"], values)
        is_missing = np.isnan(values)
    counts = np.bincount(np.where(is_missing, bin_count, bin_indexes), minlength=bin_count + 1)
    return counts / max(len(column), 1)
