"""Tests of the campaign replay."""

from datetime import date

import polars as pl
import pytest

from models.evaluation.replay import compute_replay_outcomes, resolve_customer_outcomes


def test_replay_uses_campaign_outcome_then_first_later_label():
    inspections = pl.DataFrame(
        [
            ("confirmed", date(2024, 3, 1), "ntl", True),
            ("confirmed", date(2024, 4, 1), "clean", False),
            ("no access", date(2024, 3, 2), "no_access", True),
            ("no access", date(2024, 4, 2), "ntl", False),
            *((f"clean {n}", date(2024, 3, 3), "clean", True) for n in range(3)),
            ("later", date(2024, 4, 1), "no_access", False),
            ("later", date(2024, 5, 1), "ntl", False),
            ("later", date(2024, 6, 1), "clean", False),
            ("before", date(2024, 2, 1), "ntl", False),
            ("too late", date(2025, 1, 1), "ntl", False),
        ],
        ["customer_id", "as_of", "outcome", "in_campaign"],
        orient="row",
    )
    ids = ["confirmed", "no access", "later", "before", "too late", *(f"x{n}" for n in range(5))]
    eligible = pl.DataFrame({"customer_id": ids, "score": range(10, 0, -1), "drop": 0.0})
    outcomes = compute_replay_outcomes(
        eligible, resolve_customer_outcomes(inspections, date(2024, 3, 1), date(2024, 9, 1)), 0
    )
    model = outcomes["model"]
    assert (model.in_campaign, model.visited_otherwise, model.never_visited) == (2, 1, 2)
    assert (model.hit_rate.value, outcomes["campaign"].hit_rate.value) == (0.4, 0.2)
    assert model.hit_rate_of_visited.value == pytest.approx(2 / 3)
    assert model.over_campaign.value == pytest.approx(0.2)
    assert outcomes["drop_rule"].hit_rate.value == outcomes["random"].hit_rate.value == 0.2
