"""Tests of the loss-type targets."""

import numpy as np
import polars as pl

from models.ensemble.targets import build_loss_type_targets


def build_targets(*, typed_count, untyped_count):
    loss_types = ["MT"] * typed_count + [None] * (untyped_count + 50)
    inspections = pl.DataFrame(
        {"ntl_type": loss_types, "loss": np.arange(len(loss_types)) < typed_count + untyped_count}
    )
    return build_loss_type_targets(inspections, np.ones(len(loss_types), bool))


def test_untyped_loss_is_not_usable_for_type_target():
    (target,) = build_targets(typed_count=20, untyped_count=10)
    assert target.positive.tolist() == [True] * 20 + [False] * 60
    assert target.usable.tolist() == [True] * 20 + [False] * 10 + [True] * 50


def test_type_targets_require_a_third_of_losses_to_be_typed():
    assert len(build_targets(typed_count=20, untyped_count=40)) == 1
    assert build_targets(typed_count=20, untyped_count=41) == []
