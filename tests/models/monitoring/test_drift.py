"""The population stability index."""

import json

import numpy as np
import polars as pl

from models.monitoring.drift import build_drift_reference, compute_stability_indexes


def draw_sample(seed):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {"use": rng.normal(size=4000), "tariff": rng.choice(["a", "b"], 4000), "unknown": np.nan}
    )


def compute_indexes(sample):
    stored = json.dumps(build_drift_reference(draw_sample(1)), allow_nan=False)
    return compute_stability_indexes(json.loads(stored), sample)


def test_stability_index_is_low_for_same_distribution():
    assert max(compute_indexes(draw_sample(2)).values()) < 0.02


def test_stability_index_detects_changed_distributions():
    shifted = draw_sample(2).with_columns(
        pl.col("use") + 1, pl.col("tariff").replace("b", "c"), unknown=1.0
    )
    assert min(compute_indexes(shifted).values()) > 0.25
    assert compute_indexes(draw_sample(2).with_columns(use=None))["use"] > 0.25
