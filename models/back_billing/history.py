"""One customer's effective readings by day, since a back-bill starts and ends within months."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from models.back_billing.schemas import MonthPart
from models.core.arrays import BoolArray, FloatArray, IntArray
from models.point_in_time.months import MIN_READ_DAYS_PER_MONTH
from models.point_in_time.periods import Periods

# A shorter reading period, such as a day or a week, is compared as part of its calendar month.
MIN_BILL_DAYS = 25
SHORTEST_MONTH_DAYS = 28
ENERGY_DECIMALS = 2


@dataclass(frozen=True)
class DailyHistory:
    """Consecutive days of whole calendar months. Each array has shape (day_count,)."""

    days: NDArray[np.datetime64]
    # NaN on an unread day.
    energy: FloatArray
    # True within an estimate that no actual reading follows.
    is_estimated: BoolArray
    # Ascending. Days with the same number were measured together, by one actual reading.
    bill_numbers: IntArray

    @cached_property
    def months(self) -> NDArray[np.datetime64]:
        """Each day's calendar month."""
        return self.days.astype("datetime64[M]")

    @cached_property
    def month_indexes(self) -> IntArray:
        """Each day's month, counted from the first."""
        return np.asarray(self.months - self.months[0]).astype(np.int64)

    @cached_property
    def month_lengths(self) -> IntArray:
        """The number of days in each day's month."""
        return np.bincount(self.month_indexes)[self.month_indexes]

    @cached_property
    def calendar_months(self) -> IntArray:
        """Each day's month of the year, from 0 for January."""
        return self.months.astype(np.int64) % 12

    def compute_calendar_levels(self, is_selected: BoolArray) -> FloatArray:
        """Return the selected days' energy a month, of shape (12,). NaN where too few are."""
        months = self.calendar_months[is_selected]
        energy = np.bincount(months, self.energy[is_selected], 12)
        weights = np.bincount(months, 1 / self.month_lengths[is_selected], 12)
        is_read = np.bincount(months, minlength=12) >= MIN_READ_DAYS_PER_MONTH
        return np.maximum(energy, 0) / np.where(is_read, weights, np.nan)

    def flag_days(self, first_day: date = date.min, last_day: date = date.max) -> BoolArray:
        """Flag the days from `first_day` to `last_day` inclusive."""
        return (self.days >= np.datetime64(first_day)) & (self.days <= np.datetime64(last_day))

    def sum_by_month(self, values: FloatArray | BoolArray, is_selected: BoolArray) -> FloatArray:
        """Sum the daily `values` of the selected days. The result has shape (month_count,)."""
        return np.bincount(self.month_indexes, np.where(is_selected, values, 0))

    def list_months(
        self, is_selected: BoolArray, factors: FloatArray | None = None
    ) -> list[MonthPart]:
        """Sum the selected days by month. `factors` has a seasonal factor per day."""
        day_counts = self.sum_by_month(is_selected, is_selected)
        energy = self.sum_by_month(np.nan_to_num(self.energy), is_selected)
        estimated_counts = self.sum_by_month(self.is_estimated, is_selected)
        indexes = np.flatnonzero(day_counts)
        first_positions = np.searchsorted(self.month_indexes, indexes)
        return [
            MonthPart(
                month=self.days[position].item(),
                days=int(day_counts[index]),
                days_in_month=int(self.month_lengths[position]),
                billed=round(float(energy[index]), ENERGY_DECIMALS),
                is_estimated=bool(estimated_counts[index]),
                seasonal_factor=1 if factors is None else float(factors[position]),
            )
            for index, position in zip(indexes, first_positions, strict=True)
        ]


def build_daily_history(
    periods: Periods, is_estimate: BoolArray, first_month: date, last_month: date
) -> DailyHistory:
    """Spread one customer's `periods` over the days of the months `first_month` to `last_month`.

    `is_estimate` has shape (period_count,).
    """
    stop_month = np.datetime64(add_months(last_month, 1), "M")
    days = np.arange(np.datetime64(first_month, "M"), stop_month, dtype="datetime64[D]")
    origin = int(days[0].astype(np.int64))
    energy = np.zeros(len(days))
    is_read, is_estimated, is_within_bill, is_bill_start = np.zeros((4, len(days)), bool)
    last_actual_day = periods.end[periods.is_counted & ~is_estimate].max(initial=origin - 1)
    for position in np.flatnonzero(periods.is_counted & (periods.end >= origin)):
        start, stop = periods.start[position] - origin, periods.end[position] + 1 - origin
        booked_start = periods.booked_from[position] - origin
        covered = slice(max(start, 0), stop)
        energy[max(booked_start, 0) : stop] += periods.energy[position] / (stop - booked_start)
        is_read[covered] = True
        is_estimated[covered] |= periods.end[position] > last_actual_day
        if stop - start >= MIN_BILL_DAYS:
            is_within_bill[covered] = True
            previous = periods.previous[position]
            follows_estimate = (
                previous >= 0
                and is_estimate[previous]
                and periods.end[previous] + 1 == periods.start[position]
            )
            is_bill_start[max(start, 0) : max(start + 1, 0)] |= not follows_estimate
    is_bill_start |= ~is_within_bill & (days == days.astype("datetime64[M]"))
    is_bill_start[1:] |= is_within_bill[1:] != is_within_bill[:-1]
    return DailyHistory(
        days, np.where(is_read, energy, np.nan), is_estimated, np.cumsum(is_bill_start)
    )


def add_months(day: date, month_count: int) -> date:
    """Return the same day `month_count` months later, or the last day of a shorter month."""
    year, month_index = divmod(day.year * 12 + day.month - 1 + month_count, 12)
    return date(year, month_index + 1, min(day.day, monthrange(year, month_index + 1)[1]))
