"""Detection of a loss's onset: one lasting fall in the seasonally adjusted bills.

Bills are compared, not months: the months of one bill are a single observation.
"""

from typing import NamedTuple

import numpy as np

from models.back_billing.history import ENERGY_DECIMALS, SHORTEST_MONTH_DAYS, DailyHistory
from models.back_billing.schemas import MIN_REFERENCE_MONTHS, Onset
from models.core.arrays import BoolArray, FloatArray, IntArray
from models.point_in_time.months import MIN_READ_DAYS_PER_MONTH

MIN_BILL_COUNT = 3
MIN_T_STATISTIC = 3.0
# Falls, as fractions of the earlier level. One month may be a holiday, so it must fall further.
MIN_FALL = 0.2
MIN_ONE_MONTH_FALL = 0.5
# Of the last `RECENT_DAYS`, and against the same calendar months before the fall.
MIN_CONFIRMING_FALL = 0.1
RECENT_DAYS = 3 * SHORTEST_MONTH_DAYS
# The lower bound of the bills' standard deviation on the log scale.
MIN_DEVIATION = 0.05
# This fraction of the mean level is added before the logarithm, which bounds the weight of a zero.
LOG_OFFSET = 0.2


class _Bills(NamedTuple):
    """Each array has shape (bill_count,), oldest first."""

    first_positions: IntArray
    day_counts: IntArray
    energy: FloatArray
    # The length in months, times the seasonal factors.
    weights: FloatArray

    def compute_level(self, start: int = 0, stop: int | None = None) -> float:
        """Return the seasonally adjusted energy a month of the bills `start:stop`."""
        return float(self.energy[start:stop].sum() / self.weights[start:stop].sum())


def detect_onset(
    history: DailyHistory, factors: FloatArray | None, is_evidence: BoolArray
) -> Onset:
    """Find the bill from which consumption fell and stayed down.

    `factors`, the seasonal factors if any are known, and `is_evidence` have shape (day_count,).
    """
    bills = _sum_bills(history, factors, is_evidence)
    days_before = np.cumsum(bills.day_counts) - bills.day_counts
    splits = np.flatnonzero(days_before >= MIN_REFERENCE_MONTHS * SHORTEST_MONTH_DAYS).tolist()
    if len(bills.energy) < MIN_BILL_COUNT or not splits:
        return Onset(status="short_history")
    if (mean_level := bills.compute_level()) <= 0:
        return Onset(status="no_fall")
    values = np.log(np.maximum(bills.energy / bills.weights, 0) + LOG_OFFSET * mean_level)
    t_statistic, split = max((_compute_t_statistic(values, split), split) for split in splits)

    days_from = bills.day_counts.sum() - days_before
    first_recent = max(split, int(np.count_nonzero(days_from >= RECENT_DAYS)) - 1)
    min_fall = MIN_FALL if days_from[split] >= 2 * SHORTEST_MONTH_DAYS else MIN_ONE_MONTH_FALL
    before, after = bills.compute_level(stop=split), bills.compute_level(split)
    started_on = history.days[bills.first_positions[split]].item()
    if (
        t_statistic < MIN_T_STATISTIC
        or after > (1 - min_fall) * before
        or bills.compute_level(first_recent) > (1 - MIN_CONFIRMING_FALL) * before
        or _is_own_season(history, is_evidence, history.flag_days(started_on))
    ):
        return Onset(status="no_fall")
    return Onset(
        status="detected",
        started_on=started_on,
        level_before=round(before, ENERGY_DECIMALS),
        level_after=round(after, ENERGY_DECIMALS),
        is_seasonally_adjusted=factors is not None,
    )


def _sum_bills(history: DailyHistory, factors: FloatArray | None, is_evidence: BoolArray) -> _Bills:
    positions = np.flatnonzero(is_evidence)
    _, first_indexes, bill_indexes, day_counts = np.unique(
        history.bill_numbers[positions], return_index=True, return_inverse=True, return_counts=True
    )
    weights = (1 if factors is None else factors) / history.month_lengths
    columns = (
        positions[first_indexes],
        day_counts,
        np.bincount(bill_indexes, history.energy[positions]),
        np.bincount(bill_indexes, weights[positions]),
    )
    return _Bills._make(column[day_counts >= MIN_READ_DAYS_PER_MONTH] for column in columns)


def _compute_t_statistic(values: FloatArray, split: int) -> float:
    """Return the two-sample t statistic of `values[:split]` against the rest."""
    before, after = values[:split], values[split:]
    squares = float(before.var() * len(before) + after.var() * len(after))
    variance = squares / (len(values) - 2)
    error = np.sqrt(max(variance, MIN_DEVIATION**2) * (1 / len(before) + 1 / len(after)))
    return float((before.mean() - after.mean()) / error)


def _is_own_season(history: DailyHistory, is_evidence: BoolArray, is_after: BoolArray) -> bool:
    """Return whether the same calendar months were as low before, if they were read then."""
    levels = history.compute_calendar_levels(is_evidence & ~is_after)
    usual = levels[history.calendar_months] / history.month_lengths
    is_paired = is_evidence & is_after & ~np.isnan(usual)
    # A few paired days say nothing about a fall of many months.
    if 2 * is_paired.sum() < (is_evidence & is_after).sum():
        return False
    return bool(
        history.energy[is_paired].sum() >= (1 - MIN_CONFIRMING_FALL) * usual[is_paired].sum()
    )
