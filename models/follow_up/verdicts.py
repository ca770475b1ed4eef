"""The verdict on a repair, from the consumption relative to peers in three windows of months."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.core.arrays import BoolArray, FloatArray
from models.follow_up.series import MonthlySeries

ConsumptionVerdict = Literal[
    "too_early", "rose", "unclear", "did_not_rise", "fell_again", "no_baseline"
]
LEAD_VERDICTS = ("did_not_rise", "fell_again")

WINDOW_MONTH_COUNT = 4
# The read days of a full window, and the fewest from which a level is computed.
WINDOW_DAYS = 118
MIN_LEVEL_DAYS = 56
# A level has risen from this multiple of the baseline, and is flat below the next.
MIN_RISE = 1.25
MAX_FLAT = 1.1
# Added to both limits, as a fraction of the peers' consumption. A baseline may be zero.
LEVEL_TOLERANCE = 0.01


class Comparison(NamedTuple):
    """The verdicts (case_count,), and masks of the months in each window."""

    verdicts: NDArray[np.str_]
    # In the series before the repair.
    baseline: BoolArray
    # In the series after it. `peak` is empty unless the consumption fell again.
    peak: BoolArray
    latest: BoolArray


def compare_series(before: MonthlySeries, after: MonthlySeries) -> Comparison:
    """Compare each case's latest months with its baseline.

    The baseline is the lower of two levels, the last window and the year before the repair, so that
    one high bill does not make a lead.
    """
    last_window, year = _flag_last_window(before), before.read_days > 0
    is_year_lower = compute_levels(before, year) < compute_levels(before, last_window)
    baseline = np.where(is_year_lower[:, None], year, last_window)
    latest = _flag_last_window(after)
    peak = _flag_peak_window(after, ~latest)

    baseline_levels, latest_levels = compute_levels(before, baseline), compute_levels(after, latest)
    rise_limits = MIN_RISE * baseline_levels + LEVEL_TOLERANCE
    is_flat = latest_levels <= MAX_FLAT * baseline_levels + LEVEL_TOLERANCE
    conditions: dict[ConsumptionVerdict, BoolArray] = {
        "no_baseline": np.isnan(baseline_levels),
        "rose": latest_levels >= rise_limits,
        "too_early": after.read_days.sum(axis=1) < WINDOW_DAYS,
        "fell_again": is_flat & (compute_levels(after, peak) >= rise_limits),
        "did_not_rise": is_flat,
    }
    verdicts = np.select(list(conditions.values()), list(conditions), "unclear")
    return Comparison(verdicts, baseline, peak & (verdicts == "fell_again")[:, None], latest)


def compute_levels(series: MonthlySeries, window: BoolArray) -> FloatArray:
    """Return each case's energy in the months of `window`, divided by that of its peers.

    The level is NaN with fewer than `MIN_LEVEL_DAYS` read days, or without peers.
    """
    energy, peer_energy, days = (
        values.sum(axis=1, where=window)
        for values in (series.energy, series.peer_energy, series.read_days)
    )
    return np.maximum(energy, 0) / np.where(days >= MIN_LEVEL_DAYS, peer_energy, np.nan)


def _flag_last_window(series: MonthlySeries) -> BoolArray:
    """Flag the fewest last read months that have `WINDOW_DAYS` days, or all of them."""
    days = series.read_days
    later_days = days.sum(axis=1, keepdims=True) - days.cumsum(axis=1)
    return np.asarray((days > 0) & (later_days < WINDOW_DAYS))


def _flag_peak_window(series: MonthlySeries, is_eligible: BoolArray) -> BoolArray:
    """Flag the eligible read months of the `WINDOW_MONTH_COUNT` with the highest level."""
    indexes = np.arange(series.months.shape[1])
    offsets = indexes - indexes[:, None]
    windows = (offsets >= 0) & (offsets < WINDOW_MONTH_COUNT)
    is_eligible = is_eligible & (series.read_days > 0)
    energy, peer_energy, days = (
        np.where(is_eligible, values, 0.0) @ windows.T
        for values in (series.energy, series.peer_energy, series.read_days)
    )
    levels = energy / np.where(days >= MIN_LEVEL_DAYS, peer_energy, np.inf)
    return np.asarray(windows[levels.argmax(axis=1)] & is_eligible)
