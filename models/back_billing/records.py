"""What a customer's records say about a back-bill: its holder, supply, generation and visits."""

from datetime import date

import numpy as np
import polars as pl

from models.back_billing.case import ONE_DAY
from models.back_billing.schemas import Exclusion, Limit, LimitCause
from models.core.arrays import to_dates, to_day_numbers
from models.core.types import NO_DAY
from models.features.net_metering import detect_net_metering
from models.point_in_time.customers import get_contract_end
from models.point_in_time.interruptions import find_holder_starts, list_interruptions
from models.point_in_time.months import find_last_months
from models.point_in_time.periods import Periods
from models.point_in_time.reading_history import ReadingHistory

_LIMIT_CAUSES: dict[str, LimitCause] = {
    "ntl": "earlier_loss",
    "clean": "clean_inspection",
    "vacant": "vacant_inspection",
}


def list_inspection_limits(others: pl.DataFrame, inspected_on: date) -> list[Limit]:
    """Return the last earlier inspection of each outcome that limits a back-bill.

    `others` has `inspected_on`, `outcome` and `recovered` of the customer's other inspections. A
    loss of the same day counts as earlier once it has `recovered`.
    """
    day = pl.col("inspected_on")
    is_billed = (pl.col("outcome") == "ntl") & (pl.col("recovered") > 0)
    earlier = others.filter((day < inspected_on) | ((day == inspected_on) & is_billed))
    last_days = dict(earlier.group_by("outcome").agg(day.max()).iter_rows())
    return [
        Limit(cause=cause, first_day=last_days[outcome])
        for outcome, cause in _LIMIT_CAUSES.items()
        if outcome in last_days
    ]


def list_holder_starts(records: pl.DataFrame, events: pl.DataFrame) -> list[date]:
    """List the days on which a holder began. `events` has `EVENT_SCHEMA`.

    `records` is a result of `join_records_as_of` for one customer.
    """
    changes = events.filter(event="holder_change")["occurred_on"]
    return [*records["contract_start"].drop_nulls(), *changes]


def list_supply_gaps(
    records: pl.DataFrame, versions: pl.DataFrame, events: pl.DataFrame
) -> list[Exclusion]:
    """List the intervals without supply that are known at any `as_of` of `records`.

    See `list_interruptions` for the arguments. A later row of `records` may end an interval.
    """
    cutoffs = to_day_numbers(records["as_of"])
    contract_ends = to_day_numbers(records.select(get_contract_end(pl.col("as_of"))).to_series())
    holder_starts = find_holder_starts(records, cutoffs, events)
    gaps = list_interruptions(records, cutoffs, contract_ends, holder_starts, versions, events)
    gaps = gaps.select(np.argsort(gaps.entities, kind="stable"))
    # An interval that is open in an earlier record lasted at least until that record's date.
    is_outdated = (gaps.end == NO_DAY) & (gaps.entities < records.height - 1)
    ends = np.where(is_outdated, cutoffs[gaps.entities], gaps.end)
    return [
        Exclusion(
            cause="no_supply",
            first_day=start + ONE_DAY,
            last_day=end - ONE_DAY if end else date.max,
        )
        for start, end in dict(zip(to_dates(gaps.start), to_dates(ends), strict=True)).items()
    ]


def find_net_metering_start(periods: Periods, history: ReadingHistory, until: date) -> date | None:
    """Return the first day of the month in which one customer began to export, if by `until`."""
    until_days = np.array([until], "datetime64[D]").astype(np.int32)
    last_month = find_last_months(periods, until_days)
    start: date | None = to_dates(detect_net_metering(periods, history, last_month, periods).start)[
        0
    ]
    return start
