"""Tests of the consumption series and of K-GBDT."""

import numpy as np
import pytest

from models.challengers.k_gbdt import KGbdt, compute_principal_components
from models.challengers.series import build_consumption_series, clean_series, get_series_matrix
from models.core.errors import InsufficientDataError
from models.point_in_time.reading_history import ReadingHistory
from tests.models.examples import (
    build_entities,
    build_monthly_bills,
    build_reading,
    build_readings,
    offset_to_date,
)

NAN = np.nan


def build_series(rows, customers=(1,)):
    return get_series_matrix(
        build_consumption_series(build_entities(customers), ReadingHistory(build_readings(rows)))
    )


def test_daily_series_is_point_in_time():
    days = [build_reading(n, n, 10 + n) for n in (-400, -4, -2, -1, 0, 1)]
    late = build_reading(-2, -2, 99, recorded_on=offset_to_date(0), import_id=2)
    (series,) = build_series([build_reading(-6, -5, 4), *days, late])
    np.testing.assert_array_equal(series[-7:], [NAN, 2, 2, 6, NAN, 8, 9])
    assert np.isnan(series[:-7]).all()


def test_monthly_bills_give_monthly_series():
    billed, unread = build_series(build_monthly_bills([10, None, 30]), customers=[1, 2])
    np.testing.assert_allclose(billed[-4:], [NAN, 10, NAN, 30])
    assert len(billed) == 36
    assert np.isnan(unread).all()


def test_clean_series_interpolates_outliers_and_missing_values():
    rows = np.array([[NAN, 2, 900, 4, NAN, 6, 5, 3], [NAN] * 8, [7, *[NAN] * 7]])
    assert clean_series(rows).tolist() == [[2, 2, 3, 4, 5, 6, 5, 3], [0] * 8, [7] * 8]


def test_identical_series_are_rejected():
    with pytest.raises(InsufficientDataError, match="differs between customers"):
        compute_principal_components(np.ones((30, 5)), np.ones(30, bool))


def test_k_gbdt_votes_within_predicted_class():
    # The second column sets the distances, and the first the class.
    rng = np.random.default_rng(0)
    is_loss = np.arange(400) % 2 == 0
    matrix = np.column_stack([is_loss * 0.001, rng.normal(size=400)])
    probabilities = KGbdt(0).fit(matrix, is_loss).predict_proba(matrix)[:, 1]
    np.testing.assert_allclose(probabilities, is_loss, atol=1e-5)


def test_k_gbdt_votes_override_trees():
    # Too few rows for a tree to split, so the trees predict clean for every row.
    matrix = np.arange(39.0)[:, None]
    is_loss = np.arange(39) < 15
    model = KGbdt(0).fit(matrix, is_loss)
    assert not model.trees_.predict(matrix).any()
    assert model.predict_proba(matrix[:1])[0, 1] == pytest.approx(15 / 21, abs=1e-5)
