"""Tests of the bootstrap by customer."""

import numpy as np
import polars as pl
import pytest

from models.evaluation.bootstrap import Bootstrap, compute_top_k_weights
from models.metrics.ranking import compute_ranking_metrics


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    loss = rng.random(500) < 0.2
    score = (loss + rng.normal(size=500)).round()
    return pl.DataFrame({"customer_id": map(str, range(500)), "loss": loss, "score": score})


def draw_metrics(rows):
    return Bootstrap(rows, 0).evaluate_scores(rows["score"].to_numpy())


def test_point_estimates_match_ranking_metrics_in_any_row_order(rows):
    expected = compute_ranking_metrics(rows["loss"].to_numpy(), rows["score"].to_numpy())
    ranking = draw_metrics(rows).summarize_metrics()
    assert ranking.average_precision.value == pytest.approx(expected["average_precision"])
    assert ranking.auc.value == pytest.approx(expected["auc"])
    assert ranking.top_hit_rate.value == pytest.approx(expected["precision_at"]["50"])
    assert draw_metrics(rows.sort("loss")).metrics == pytest.approx(draw_metrics(rows).metrics)


def test_duplicate_rows_of_a_customer_do_not_narrow_interval(rows):
    original = draw_metrics(rows).summarize_metrics().auc
    duplicated = draw_metrics(pl.concat([rows] * 4)).summarize_metrics().auc
    assert original.high - original.low > 0.05
    assert (duplicated.low, duplicated.high) == pytest.approx((original.low, original.high))


def test_gain_is_paired(rows):
    gain = (
        draw_metrics(rows).summarize_gain(draw_metrics(rows.with_columns(pl.col("score") * 2))).auc
    )
    assert (gain.low, gain.high) == (0, 0)


def test_zero_rate_has_nonzero_upper_bound(rows):
    assert Bootstrap(rows.head(10), 0).estimate_rate(np.zeros(10, bool)).high > 0.2


def test_top_k_weights_split_ties():
    assert compute_top_k_weights(np.array([1, 3, 1, 0]), 2).tolist() == [0.5, 1, 0.5, 0]
