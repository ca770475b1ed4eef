"""The monthly consumption of similar customers, over more months than a peer table holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from models.back_billing.history import DailyHistory
from models.core.arrays import FloatArray, IntArray
from models.features.peers import FIXED_POINT_SCALE, MIN_PEER_COUNT
from models.point_in_time.months import HISTORY_MONTHS

# The noise in a smaller region's curve outweighs its local seasons.
MIN_REGIONAL_PEER_COUNT = 200
# The fraction of the tariff's months in which the region must have that many.
MIN_REGIONAL_COVERAGE = 0.9


@dataclass(frozen=True)
class PeerCurve:
    """Each array has shape (day_count,), with the value of each day's month."""

    # The geometric mean of those who consumed. An unread month is filled from other months.
    levels: FloatArray
    # 0 in a filled month.
    counts: IntArray


def list_aggregate_months(history: DailyHistory) -> list[date]:
    """List the `month_start` arguments of `aggregate_peers` that cover `history`.

    They are multiples of `HISTORY_MONTHS`, so that all back-bills share a few cached aggregates.
    """
    first, last = history.months[[0, -1]].astype(np.int64) // HISTORY_MONTHS + 1
    return list((np.arange(first, last + 1) * HISTORY_MONTHS).astype("datetime64[M]").tolist())


def build_peer_curve(
    aggregates: Mapping[date, pl.DataFrame],
    history: DailyHistory,
    region: str | None,
    tariff: str | None,
) -> PeerCurve | None:
    """Return the curve of the tariff in the region, else of the whole tariff, else None.

    `aggregates` has the result of `aggregate_peers` for each of `list_aggregate_months`. All months
    come from one group, since a change of group would look like an onset.
    """
    month_count = int(history.month_indexes[-1]) + 1
    cells = pl.concat(
        frame.with_columns(
            index=int((np.datetime64(month, "M") - history.months[0]).astype(np.int64))
            - 1
            - pl.col("back")
        )
        for month, frame in aggregates.items()
    ).filter(pl.col("tariff").eq_missing(tariff), pl.col("index").is_between(0, month_count - 1))
    regional, whole_tariff = (
        group.group_by("index")
        .agg(pl.col("total", "count").sum())
        .filter(pl.col("count") >= min_count)
        for group, min_count in (
            (cells.filter(pl.col("region").eq_missing(region)), MIN_REGIONAL_PEER_COUNT),
            (cells, MIN_PEER_COUNT),
        )
    )
    is_regional = regional.height >= MIN_REGIONAL_COVERAGE * whole_tariff.height
    months = regional if is_regional else whole_tariff
    if months.is_empty():
        return None
    levels, counts = np.full(month_count, np.nan), np.zeros(month_count, np.int64)
    levels[months["index"]] = np.expm1(months["total"] / months["count"] / FIXED_POINT_SCALE)
    counts[months["index"]] = months["count"]
    return PeerCurve(
        fill_unread_months(levels)[history.month_indexes], counts[history.month_indexes]
    )


def fill_unread_months(levels: FloatArray) -> FloatArray:
    """Fill each NaN of `levels` (month_count,) from the nearest year, else by interpolation."""
    known = np.flatnonzero(~np.isnan(levels))
    filled: FloatArray = np.interp(np.arange(len(levels)), known, levels[known])
    for index in np.flatnonzero(np.isnan(levels)):
        if len(same_months := known[(known - index) % 12 == 0]):
            filled[index] = levels[same_months[np.abs(same_months - index).argmin()]]
    return filled
