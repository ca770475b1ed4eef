"""Tests of the target leakage check."""

import numpy as np
import polars as pl

from models.evaluation.leakage import check_leakage
from models.features.custom_columns import CustomColumn
from models.features.exclusion import exclude_features
from models.features.pipeline import list_features
from tests.models.simulated import CUSTOM_COLUMNS


def test_leakage_check_flags_only_injected_leaks(simulated_inspections):
    rng = np.random.default_rng(0)
    is_loss = simulated_inspections["loss"].to_numpy()
    row_count = len(is_loss)
    leaky = {
        "copy": is_loss * 1.0,
        "flipped": (is_loss ^ (rng.random(row_count) < 0.1)) * 1.0,
        "noisy_copy": is_loss + rng.normal(0, 0.5, row_count),
        "filled": np.where(is_loss & (rng.random(row_count) < 0.3), rng.random(row_count), np.nan),
        "emptied": np.where(is_loss, np.nan, rng.random(row_count)),
        "code": np.where(
            is_loss & (rng.random(row_count) < 0.3), 7.0, rng.integers(0, 5, row_count)
        ),
    }
    legitimate = {
        "noise": rng.random(row_count),
        "weak_signal": is_loss + rng.normal(0, 2, row_count),
    }
    legitimate["often_missing"] = np.where(
        rng.random(row_count) < 0.05 + 0.45 * is_loss, np.nan, 1.0
    )
    columns = [CustomColumn("customers", name, "number") for name in leaky | legitimate]
    inspections = simulated_inspections.with_columns(
        *(pl.Series(f"customer.{name}", values) for name, values in (leaky | legitimate).items()),
        pl.Series("attribute.fraud", is_loss).cast(pl.String),
    )
    features = list_features([*CUSTOM_COLUMNS, *columns])
    report = check_leakage(inspections, features)
    assert [signal.subject for signal in report.doubtful] == ["often_missing"]
    exclude_patterns = {signal.subject: signal.exclude for signal in report.suspects}
    assert exclude_patterns == {name: name for name in leaky} | {"fraud": None}
    assert len(exclude_features(features, list(leaky))) == len(features) - len(leaky)
