"""The areas and the months of an energy balance."""

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from models.core.arrays import IntArray, to_month_numbers, to_month_start_days
from models.core.types import BALANCE_MONTHS, AreaLevel
from models.point_in_time.months import MonthlyAllocation, allocate_to_months
from models.point_in_time.periods import build_periods
from models.point_in_time.reading_history import ReadingHistory

BALANCE_AREA_KEYS = ["level", "area_id"]
# For each level, the column of a customer record that holds the id of its area.
AreaColumns = Mapping[AreaLevel, str]


class BalanceWindow(NamedTuple):
    """The `BALANCE_MONTHS` months before that of `until`, as known before `knowledge_cutoff`."""

    knowledge_cutoff: date
    until: date

    @property
    def last_month(self) -> int:
        """The newest month of the window, in months since 1970."""
        return int(to_month_numbers(np.array(np.datetime64(self.until)))) - 1

    def get_month_bounds(self) -> tuple[IntArray, IntArray]:
        """Return each month's first day and the day after its last, newest month first."""
        months = self.last_month - np.arange(BALANCE_MONTHS)
        return to_month_start_days(months), to_month_start_days(months + 1)

    def allocate_energy(self, history: ReadingHistory, keys: IntArray) -> MonthlyAllocation:
        """Allocate the readings of `keys` to arrays of shape (len(keys), BALANCE_MONTHS)."""
        cutoffs = np.full(len(keys), np.datetime64(self.knowledge_cutoff).astype(np.int32))
        periods = build_periods(history, keys, cutoffs)
        allocation = allocate_to_months(periods, np.full(len(keys), self.last_month))
        return MonthlyAllocation._make(matrix[:, :BALANCE_MONTHS] for matrix in allocation)


def find_area_indexes(areas: pl.DataFrame, level: AreaLevel, area_ids: pl.Series) -> IntArray:
    """Return the row of `areas` (`level`, `area_id`) for each of `area_ids`, or -1."""
    level_areas = areas.with_row_index("row").filter(level=level)
    rows = area_ids.to_frame("area_id").join(level_areas, "area_id", "left", maintain_order="left")
    return rows["row"].cast(pl.Int64).fill_null(-1).to_numpy()
