"""The monthly consumption before and after each case's repair, beside that of its peers."""

from collections.abc import Callable
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from models.back_billing.history import DailyHistory
from models.back_billing.peers import build_peer_curve, list_aggregate_months
from models.core.arrays import BoolArray, FloatArray, IntArray, to_day_numbers, to_month_numbers
from models.features.peers import PEER_GROUP_KEYS, PeerGroup
from models.point_in_time.months import HISTORY_MONTHS, allocate_to_months
from models.point_in_time.periods import Periods, build_periods
from models.point_in_time.reading_history import END_OF_TIME, ReadingHistory

# Both counts include the month of the inspection.
BEFORE_MONTH_COUNT = 13
AFTER_MONTH_COUNT = HISTORY_MONTHS


class MonthlySeries(NamedTuple):
    """Each array has shape (case_count, month_count), with the oldest month first."""

    months: IntArray
    read_days: IntArray
    # Both are the energy of the read days. That of the peers is NaN if there are too few peers.
    energy: FloatArray
    peer_energy: FloatArray


class PeerLevels:
    """The monthly consumption of each peer group. A rare tariff's peers are all customers."""

    def __init__(
        self,
        first_day: date,
        last_day: date,
        load_aggregates: Callable[[list[date]], list[pl.DataFrame]],
    ) -> None:
        """Cover the inspections from `first_day` on, and the readings up to `last_day`.

        `load_aggregates` returns the result of `aggregate_peers` for each `month_start`.
        """
        first_month, last_month = to_month_numbers(to_day_numbers(pl.Series([first_day, last_day])))
        self._first_month = min(first_month, last_month) - BEFORE_MONTH_COUNT
        months = np.arange(self._first_month, last_month + 1).astype("datetime64[M]")
        unused = np.zeros(len(months))
        # With one day per month, a `PeerCurve` has one value per month.
        self._calendar = DailyHistory(
            months.astype("datetime64[D]"), unused, unused.astype(bool), unused.astype(int)
        )
        month_starts = list_aggregate_months(self._calendar)
        self._aggregates = dict(zip(month_starts, load_aggregates(month_starts), strict=True))
        ungrouped = {
            month: frame.with_columns(pl.lit(None, pl.String).alias(key) for key in PEER_GROUP_KEYS)
            for month, frame in self._aggregates.items()
        }
        curve = build_peer_curve(ungrouped, self._calendar, None, None)
        self._default_levels = curve.levels if curve else np.full(len(months), np.nan)
        self._levels: dict[PeerGroup, FloatArray] = {}

    def get_levels(self, groups: pl.DataFrame, months: IntArray) -> FloatArray:
        """Return the level in `months` (case_count, month_count) of each of `groups`, or NaN."""
        curves = np.array([self._get_curve(row) for row in groups[PEER_GROUP_KEYS].iter_rows()])
        indexes = np.minimum(months - self._first_month, curves.shape[1] - 1)
        return np.take_along_axis(curves, indexes, axis=1)

    def _get_curve(self, group: PeerGroup) -> FloatArray:
        if group not in self._levels:
            curve = build_peer_curve(self._aggregates, self._calendar, *group)
            self._levels[group] = curve.levels if curve else self._default_levels
        return self._levels[group]


def build_series(
    history: ReadingHistory,
    customer_nos: IntArray,
    inspection_days: IntArray,
    resumption_days: IntArray,
    groups: pl.DataFrame,
    peer_levels: PeerLevels,
) -> tuple[MonthlySeries, MonthlySeries]:
    """Return the series before and after the repair. Each array argument has shape (case_count,).

    The first has the readings as known on the day of the inspection, so a back-bill that corrects
    them has no effect. The second starts at the first actual reading from `resumption_days` on,
    since the bill that spans the repair mixes both states. Trailing estimates are in neither.

    Args:
        resumption_days: The day of the inspection, or of a later reconnection.
        groups: `PEER_GROUP_KEYS` of each case.
    """
    inspection_months = to_month_numbers(inspection_days).astype(np.int64)

    def allocate(periods: Periods, last_months: IntArray, month_count: int) -> MonthlySeries:
        energy, read_days, lengths = (
            values[:, month_count - 1 :: -1] for values in allocate_to_months(periods, last_months)
        )
        months = last_months[:, None] + np.arange(1 - month_count, 1)
        peer_energy = peer_levels.get_levels(groups, months) * read_days / lengths
        return MonthlySeries(months, read_days.astype(np.int64), energy.astype(float), peer_energy)

    before = build_periods(history, customer_nos, inspection_days + 1)
    after = build_periods(history, customer_nos, np.full(len(customer_nos), END_OF_TIME))
    return (
        allocate(_keep_measured(before, history), inspection_months, BEFORE_MONTH_COUNT),
        allocate(
            _keep_measured(after, history, resumption_days - 1),
            inspection_months + AFTER_MONTH_COUNT - 1,
            AFTER_MONTH_COUNT,
        ),
    )


def _keep_measured(
    periods: Periods, history: ReadingHistory, earliest_days: IntArray | None = None
) -> Periods:
    """Count only the periods up to each entity's last actual reading.

    With `earliest_days`, also only those that begin after its first reading on or after that day.
    """
    entity_count = len(periods.offsets) - 1
    entities = np.repeat(np.arange(entity_count), np.diff(periods.offsets))
    is_actual: BoolArray = history.rows.estimated[periods.row] != 1
    last_days = np.full(entity_count, np.iinfo(np.int32).min)
    np.maximum.at(last_days, entities[is_actual], periods.end[is_actual])
    is_counted = periods.is_counted & (periods.end <= last_days[entities])
    if earliest_days is not None:
        is_boundary = is_actual & (periods.end >= earliest_days[entities])
        first_days = np.full(entity_count, np.iinfo(np.int32).max)
        np.minimum.at(first_days, entities[is_boundary], periods.end[is_boundary])
        is_counted &= periods.start > first_days[entities]
    return periods._replace(is_counted=is_counted)
