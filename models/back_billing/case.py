"""The facts of one confirmed loss, and the days that they let a back-bill use."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

import numpy as np

from models.back_billing.history import ENERGY_DECIMALS, DailyHistory, add_months
from models.back_billing.peers import PeerCurve
from models.back_billing.schemas import (
    MAX_BILLED_MONTHS,
    BackBillSettings,
    Exclusion,
    ExclusionCause,
    Limit,
    LimitCause,
)
from models.core.arrays import BoolArray, FloatArray

ONE_DAY = timedelta(1)
# An onset is searched for at least this far back, even where the cap is shorter.
MIN_SEARCH_MONTHS = 24
FACTOR_DECIMALS = 3


def get_history_range(
    inspected_on: date, settings: BackBillSettings, stated_onset: date | None = None
) -> tuple[date, date]:
    """Return a day in the first and in the last month that the back-bill reads."""
    month_count = max(settings.max_months, settings.months_without_onset or 0, MIN_SEARCH_MONTHS)
    earliest_start = add_months(inspected_on, -month_count)
    if stated_onset:
        oldest_day = add_months(inspected_on, -MAX_BILLED_MONTHS)
        earliest_start = min(earliest_start, max(stated_onset, oldest_day))
    first_day = add_months(earliest_start, -max(settings.reference_months, 12))
    return first_day, add_months(inspected_on, 12)


@dataclass(frozen=True)
class Case:
    """A confirmed loss. The repair is taken to be on `inspected_on`."""

    inspected_on: date
    # Covers `get_history_range`.
    history: DailyHistory
    peers: PeerCurve | None = None
    # From the records, so without `max_months`.
    limits: Sequence[Limit] = ()
    # From the records: `no_supply` and `other_back_bill`.
    exclusions: Sequence[Exclusion] = ()
    # The last day before another holder, net metering or another loss follows the inspection.
    comparable_until: date = date.max
    contracted_power_kw: float | None = None
    price: float | None = None

    def get_limit(self, *causes: LimitCause) -> date:
        """Return the latest `first_day` among the limits with `causes`, or `date.min`."""
        days = (limit.first_day for limit in self.limits if limit.cause in causes)
        return max(days, default=date.min)

    @property
    def is_net_metered(self) -> bool:
        """Whether the customer generated electricity before the inspection."""
        return self.get_limit("net_metering") > date.min

    @cached_property
    def peer_level(self) -> float | None:
        """The peers' mean monthly level in the year before the inspection, unless net-metered."""
        if self.peers is None or self.is_net_metered:
            return None
        is_last_year = self.history.flag_days(
            add_months(self.inspected_on, -12), self.inspected_on - ONE_DAY
        )
        return round(float(self.peers.levels[is_last_year].mean()), ENERGY_DECIMALS) or None

    @cached_property
    def peer_factors(self) -> FloatArray | None:
        """Per day, its month's peer level over `peer_level`."""
        if self.peers is None or self.peer_level is None:
            return None
        factors = np.round(self.peers.levels / self.peer_level, FACTOR_DECIMALS)
        return np.asarray(np.maximum(factors, 10.0**-FACTOR_DECIMALS))

    @cached_property
    def excluded_days(self) -> dict[ExclusionCause, BoolArray]:
        """A flag per day for each cause. A day may have several."""
        history = self.history
        is_unread = np.isnan(history.energy)
        bill_energy = np.bincount(history.bill_numbers, np.nan_to_num(history.energy))
        flags: dict[ExclusionCause, BoolArray] = {
            "other_back_bill": np.zeros_like(is_unread),
            "no_supply": np.zeros_like(is_unread),
            "unread": is_unread,
            "negative_bill": bill_energy[history.bill_numbers] < 0,
        }
        for exclusion in self.exclusions:
            flags[exclusion.cause] |= history.flag_days(exclusion.first_day, exclusion.last_day)
        return flags

    @cached_property
    def is_measured(self) -> BoolArray:
        """Per day, whether an actual reading shows this holder's use of a live supply."""
        history, flags = self.history, self.excluded_days
        first_day = self.get_limit("holder_start", "net_metering")
        is_comparable = history.flag_days(first_day, self.comparable_until) & ~flags["no_supply"]
        is_read = ~flags["unread"]
        # A bill that is partly an earlier holder's, or partly without supply, shows neither level.
        is_mixed = np.isin(history.bill_numbers, history.bill_numbers[is_read & ~is_comparable])
        return is_read & ~is_mixed & ~flags["negative_bill"] & ~history.is_estimated
