"""Synthetic labelled inspections, with one informative feature for each loss type."""

import numpy as np
import polars as pl

from models.ensemble.training import EnsembleOptions, train_ensemble
from models.features.pipeline import BUILT_IN_FEATURES
from tests.models.examples import AS_OF

SIGNAL_FEATURES = {"MT": "use_1m", "BM": "use_6m", "FB": "use_12m"}


def build_synthetic_inspections(*, clean=900, seed=0, **loss_counts):
    """Return `LABEL_SCHEMA` and the built-in features. `loss_counts` is by loss type."""
    rng = np.random.default_rng(seed)
    loss_counts = loss_counts or {"MT": 100, "BM": 80, "FB": 60}
    losses = [loss_type for loss_type, count in loss_counts.items() for _ in range(count)]
    loss_types = rng.permutation([""] * clean + losses)
    row_count = len(loss_types)
    inspections = pl.DataFrame(
        {
            "customer_id": [f"{seed}-{index}" for index in range(row_count)],
            "as_of": np.datetime64(AS_OF) - rng.integers(0, 700, row_count),
            "loss": loss_types != "",
            "ntl_type": pl.Series(loss_types).replace("", None),
            "borrowed": np.zeros(row_count, bool),
            "months_read": np.full(row_count, 12.0),
            "tariff": rng.choice(["home", "shop", "farm"], row_count),
            "visits": rng.poisson(1, row_count),
            **{
                name: rng.normal(9, 1, row_count) - 2.5 * (loss_types == loss_type)
                for loss_type, name in SIGNAL_FEATURES.items()
            },
        }
    )
    return inspections.with_columns(
        pl.lit(None, pl.String if feature.categorical else pl.Float64).alias(feature.name)
        for feature in BUILT_IN_FEATURES
        if feature.name not in inspections.columns
    )


def train_model(inspections, booster="lightgbm", resampling="none", **options):
    """Train an ensemble, by default with the fastest method."""
    return train_ensemble(inspections, [], EnsembleOptions(booster, resampling, **options))


def list_member_names(training_output):
    """Return the names of the ensemble's members."""
    return [member.name for member in training_output.ensemble.members]
