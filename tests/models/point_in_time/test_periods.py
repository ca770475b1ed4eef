"""Effective readings, and their allocation to months."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.core.arrays import to_day_numbers
from models.point_in_time.months import (
    HISTORY_MONTHS,
    allocate_to_months,
    compute_monthly_consumption,
    find_last_months,
)
from models.point_in_time.periods import build_periods
from models.point_in_time.reading_history import ReadingHistory
from tests.models.examples import (
    AS_OF,
    HYPOTHESIS_SETTINGS,
    build_monthly_bills,
    build_reading,
    build_readings,
    offset_to_date,
)

AMOUNTS = st.integers(0, 5000)
BILLS = st.lists(st.tuples(st.integers(20, 95), AMOUNTS), min_size=1, max_size=10)


def build_customer_periods(rows, as_of):
    days = to_day_numbers(pl.Series([as_of]))
    periods = build_periods(ReadingHistory(build_readings(rows)), np.array([1], np.int32), days)
    return periods, find_last_months(periods, days - 1)


def compute_energies(rows, as_of=date(2030, 1, 1)):
    return build_customer_periods(rows, as_of)[0].energy.tolist()


def compute_months(rows, as_of=date(2030, 1, 1)):
    """Return the customer's monthly consumption, newest first."""
    return compute_monthly_consumption(*build_customer_periods(rows, as_of))[0]


def sum_energy_and_days(rows):
    periods, last_month = build_customer_periods(rows, date(2030, 1, 1))
    energy, days, _ = allocate_to_months(periods, last_month + 1)
    return energy.sum(), days.sum()


def build_consecutive_bills(bills, overlap=0, **fields):
    rows = []
    start = 0
    for length, amount in bills:
        rows.append(
            build_reading(start - overlap * (start > 0), start + length - 1, amount, **fields)
        )
        start += length
    return rows


def build_index_readings(*values, **fields):
    return [
        build_reading(None, 30 * n, index_end=value, **fields) for n, value in enumerate(values)
    ]


@HYPOTHESIS_SETTINGS
@given(BILLS, st.integers(0, 5))
def test_allocation_conserves_energy_and_days(bills, overlap):
    lengths, amounts = zip(*bills, strict=True)
    actual = sum_energy_and_days(build_consecutive_bills(bills, overlap))
    assert actual == pytest.approx((sum(amounts), sum(lengths)))


@HYPOTHESIS_SETTINGS
@given(BILLS, st.integers(1, 5))
def test_slight_overlap_does_not_change_months(bills, overlap):
    np.testing.assert_array_equal(
        compute_months(build_consecutive_bills(bills, overlap)),
        compute_months(build_consecutive_bills(bills)),
    )


@HYPOTHESIS_SETTINGS
@given(BILLS)
def test_allocation_conserves_energy_without_period_start(bills):
    rows = [row | {"period_start": None} for row in build_consecutive_bills(bills)]
    assert sum_energy_and_days(rows)[0] == pytest.approx(sum(amount for _, amount in bills))


@HYPOTHESIS_SETTINGS
@given(BILLS, st.sampled_from([None, "M1"]))
def test_daily_readings_within_bill_count_once(bills, daily_meter):
    span = sum(length for length, _ in bills)
    daily = [build_reading(n, n, 7, meter_id=daily_meter) for n in range(span + 3)]
    actual = sum_energy_and_days(daily + build_consecutive_bills(bills, meter_id="M1", import_id=2))
    assert actual == pytest.approx((sum(amount for _, amount in bills) + 3 * 7, span + 3))


@HYPOTHESIS_SETTINGS
@given(BILLS)
def test_registers_are_summed(bills):
    peak, night = (
        build_consecutive_bills(bills, register="peak"),
        build_consecutive_bills(bills, register="night"),
    )
    np.testing.assert_allclose(compute_months(peak + night), 2 * compute_months(peak))


@HYPOTHESIS_SETTINGS
@given(st.lists(st.integers(100, 400), min_size=2, max_size=12), st.integers(0, 99_999))
def test_index_rollover_preserves_advances(advances, before_rollover):
    first = 99_999 - before_rollover % sum(advances)
    indexes = (np.cumsum([first, *advances]) % 100_000).tolist()
    assert compute_energies(build_index_readings(*indexes))[1:] == advances


def test_rollover_with_higher_consumption_is_not_meter_swap():
    assert compute_energies(build_index_readings(99_700, 99_900, 250))[1:] == [200, 350]


def test_daily_readings_of_other_meter_add_to_bill():
    daily = [build_reading(n, n, 1, meter_id="garage") for n in range(31)]
    assert compute_months([*daily, build_reading(0, 30, 100, meter_id="house")])[0] == 131


def test_bill_is_prorated_by_days():
    assert compute_months([build_reading(0, 59, 600)])[:2].tolist() == pytest.approx([290, 310])


def test_month_is_extrapolated_from_min_read_days():
    assert compute_months([build_reading(24, 59, 360)])[1] == pytest.approx(310)
    assert np.isnan(compute_months([build_reading(25, 59, 350)])[1])


def test_index_advance_is_multiplied():
    assert compute_energies(
        [build_reading(0, 30, index_start=100, index_end=130, multiplier=40)]
    ) == [1200]
    assert compute_energies(build_index_readings(100, 130, multiplier=40))[1] == 1200


def test_stated_consumption_overrides_indexes():
    assert compute_energies(
        [build_reading(0, 30, 55, index_start=100, index_end=130, multiplier=40)]
    ) == [55]


def test_first_index_has_unknown_energy():
    assert np.isnan(compute_energies(build_index_readings(54_000, 54_200))[0])


@pytest.mark.parametrize("old", [54_200, 95_200], ids=["midway", "near a rollover"])
def test_index_reset_counts_from_zero(old):
    assert compute_energies(build_index_readings(old - 200, old, 180, 390))[1:] == [200, 180, 210]


@pytest.mark.parametrize("new", [0, 20_000], ids=["read at the swap", "a used meter"])
def test_meter_swap_without_start_index_has_unknown_energy(new):
    actual = compute_energies(build_index_readings(54_000, 54_200, new, new + 210))
    np.testing.assert_array_equal(actual[1:], [200, np.nan, 210])


def test_small_index_decrease_is_negative_energy():
    assert compute_energies(build_index_readings(5000, 5400, 5350))[1:] == [400, -50]


@pytest.mark.parametrize("stated", [True, False], ids=["with starts", "without starts"])
def test_missing_reading_is_nan(stated):
    bills = build_monthly_bills([100, 100, 100, None, 0, 100])
    monthly = compute_months(bills if stated else [bill | {"period_start": None} for bill in bills])
    np.testing.assert_allclose(monthly[:4], [100, 0, np.nan, 100], rtol=0.05)


def test_index_after_missed_reading_covers_both_months():
    rows = [build_reading(None, -1, index_end=1000), build_reading(None, 59, index_end=1600)]
    assert compute_months(rows)[:2].tolist() == pytest.approx([290, 310])


def test_monthly_consumption_is_nan_without_readings():
    monthly = compute_months([])
    assert monthly.shape == (HISTORY_MONTHS,)
    assert np.isnan(monthly).all()


def test_reading_is_visible_after_period_end():
    assert compute_energies([build_reading(-30, 0, 100)], AS_OF) == []
    assert compute_energies([build_reading(-30, 0, 100)], offset_to_date(1)) == [100]


@pytest.mark.parametrize(("as_of", "expected"), [(-1, 10), (0, 10), (1, 900)])
def test_correction_is_visible_after_recorded_on(as_of, expected):
    rebilled = build_reading(-60, -30, 900, recorded_on=AS_OF, import_id=2)
    assert compute_energies([rebilled, build_reading(-60, -30, 10)], offset_to_date(as_of)) == [
        expected
    ]


def test_later_import_wins_on_same_recorded_on():
    assert compute_energies([build_reading(0, 30, 2, import_id=2), build_reading(0, 30, 1)]) == [2]
