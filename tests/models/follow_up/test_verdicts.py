"""Verdicts on monthly series whose levels are worked out by hand."""

import numpy as np
import pytest

from models.follow_up.series import MonthlySeries
from models.follow_up.verdicts import compare_series, compute_levels


def build_monthly_series(energy, peer_energy=None):
    """Return one case with months of 30 read days, and an unread last month."""
    peer_energy = peer_energy or [100] * len(energy)
    return MonthlySeries(
        np.arange(len(energy) + 1)[None],
        np.array([[30] * len(energy) + [0]]),
        np.array([[*energy, 0]], float),
        np.array([[*peer_energy, 0]], float),
    )


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([40] * 12, [], "too_early"),
        ([40] * 12, [100], "too_early"),
        ([40] * 12, [100] * 2, "rose"),
        ([40] * 12, [40] * 3, "too_early"),
        # The limits are 1.1 * 40 + 1 = 45, and 1.25 * 40 + 1 = 51.
        ([40] * 12, [44] * 4, "did_not_rise"),
        ([40] * 12, [46] * 4, "unclear"),
        ([40] * 12, [52] * 4, "rose"),
        ([40] * 12, [100] * 3 + [40] * 4, "fell_again"),
        ([40] * 12, [40] * 6 + [100] * 4 + [40] * 20, "fell_again"),
        ([40] * 12, [100] * 6 + [40] * 2, "rose"),
        # A back-bill that arrives as one large reading is no peak to fall from.
        ([40] * 12, [2000] + [100] * 8, "rose"),
        ([0] * 12, [0.5] * 4, "did_not_rise"),
        ([0] * 12, [20] * 4, "rose"),
        # The baseline is the lower of the last four months and of the year.
        ([100] * 8 + [40] * 4, [80] * 4, "rose"),
        ([20] * 8 + [80] * 4, [80] * 4, "rose"),
        ([40], [100] * 4, "no_baseline"),
    ],
)
def test_verdict_follows_the_levels(before, after, expected):
    comparison = compare_series(build_monthly_series(before), build_monthly_series(after))
    assert comparison.verdicts.tolist() == [expected]


@pytest.mark.parametrize(
    ("energy", "peer_energy", "expected"),
    [(80, 200, "did_not_rise"), (40, 50, "rose")],
)
def test_season_is_removed_by_the_peers(energy, peer_energy, expected):
    after = build_monthly_series([energy] * 4, [peer_energy] * 4)
    assert compare_series(build_monthly_series([40] * 4), after).verdicts.tolist() == [expected]


def test_windows_hold_the_months_of_their_levels():
    before = build_monthly_series([100] * 8 + [40] * 4)
    after = build_monthly_series([60, 90, 100, 110, 100, 70, 30, 40, 40, 50])
    _, baseline, peak, latest = compare_series(before, after)
    windows = [np.flatnonzero(window).tolist() for window in (baseline, peak, latest)]
    assert windows == [[8, 9, 10, 11], [1, 2, 3, 4], [6, 7, 8, 9]]
    assert [compute_levels(after, window)[0] for window in (peak, latest)] == [1, 0.4]
