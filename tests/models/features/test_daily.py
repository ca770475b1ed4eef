"""Features of daily readings."""

from datetime import timedelta

import pytest

from tests.models.examples import (
    AS_OF,
    Dataset,
    build_features_from_bills,
    build_reading,
    build_readings,
)


def build_daily_row(amounts):
    """Return the feature row for daily `amounts`, newest first. None skips a day."""
    rows = [
        build_reading(-lag, -lag, amount)
        for lag, amount in enumerate(amounts, 1)
        if amount is not None
    ]
    return Dataset(readings=build_readings(rows)).build_feature_row()


def test_daily_features_measure_weekly_seasonality():
    row = build_daily_row(
        [5 if (AS_OF - timedelta(lag)).weekday() >= 5 else 10 for lag in range(1, 57)]
    )
    assert row["daily_weekend"] == pytest.approx(0.5)
    assert row["daily_weekly_rhythm"] == pytest.approx(1)
    assert (row["daily_median"], row["daily_last_week"]) == (10, pytest.approx(0))


def test_daily_features_distinguish_zeros_from_gaps():
    row = build_daily_row([0, 0, 0, 4, None, None, 4, 4, 0, 8])
    assert (row["daily_zero_run"], row["daily_zero_share"]) == (3, 0.5)
    assert (row["daily_unread_run"], row["daily_unread_share"]) == (2, pytest.approx(0.2))
    assert row["daily_repeat_share"] == 1 / 8
    assert row["day_3_back"] == 4 / 2.5


def test_daily_features_are_nan_for_monthly_bills():
    assert build_features_from_bills([100] * 12)["daily_median"] == pytest.approx(
        float("nan"), nan_ok=True
    )
