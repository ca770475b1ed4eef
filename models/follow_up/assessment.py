"""The follow-up of a batch of cases: the verdict, unless the records rule out a comparison."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from models.core.arrays import BoolArray, to_dates, to_day_numbers, to_month_start_days
from models.core.types import NO_DAY, Utility
from models.features.entity_days import extract_entity_days
from models.features.net_metering import detect_net_metering
from models.features.pipeline import FeatureInputs
from models.follow_up.series import MonthlySeries, PeerLevels, build_series
from models.follow_up.verdicts import WINDOW_DAYS, compare_series, compute_levels
from models.point_in_time.customers import join_records_as_of
from models.point_in_time.interruptions import find_holder_starts, list_interruptions
from models.point_in_time.months import find_last_months
from models.point_in_time.periods import build_periods

RecordVerdict = Literal["no_supply", "new_holder", "net_metering"]
WINDOW_NAMES = ("baseline", "peak", "latest")
WINDOW_DTYPE = pl.Struct(
    {
        "first_month": pl.Date,
        "last_month": pl.Date,
        "read_days": pl.Int64,
        "consumption": pl.Float64,
        "peer_consumption": pl.Float64,
        "level": pl.Float64,
    }
)
SUMMARY_SCHEMA = pl.Schema(
    {
        "customer_no": pl.Int32(),
        "inspected_on": pl.Date(),
        "region": pl.String(),
        "verdict": pl.String(),
        **dict.fromkeys(WINDOW_NAMES, WINDOW_DTYPE),
    }
)


@dataclass(frozen=True)
class Assessment:
    """The verdicts of a batch of cases, with the months that they rest on."""

    # Of `SUMMARY_SCHEMA`. A window is null where it has no level.
    summary: pl.DataFrame
    before: MonthlySeries
    after: MonthlySeries
    # The mask of each of `WINDOW_NAMES`, on `before` for the baseline and else on `after`.
    windows: dict[str, BoolArray]

    def list_months(self, index: int) -> pl.DataFrame:
        """Return the read months of case `index`, oldest first.

        The columns are `month`, `is_after_repair`, `read_days`, `consumption`, `peer_consumption`
        and `window`, which is one of `WINDOW_NAMES` or null.
        """
        frames = []
        for series, names in ((self.before, WINDOW_NAMES[:1]), (self.after, WINDOW_NAMES[1:])):
            rows = pl.DataFrame(
                {
                    "month": to_dates(to_month_start_days(series.months[index])),
                    "read_days": series.read_days[index],
                    "consumption": series.energy[index],
                    "peer_consumption": series.peer_energy[index],
                },
                nan_to_null=True,
            )
            window = pl.coalesce(
                pl.when(pl.Series(self.windows[name][index])).then(pl.lit(name)) for name in names
            )
            frames.append(rows.with_columns(is_after_repair=series is self.after, window=window))
        return pl.concat(frames).filter(pl.col("read_days") > 0)


def assess_cases(
    cases: pl.DataFrame,
    inputs: FeatureInputs,
    peer_levels: PeerLevels,
    utility: Utility,
    cutoff: date,
) -> Assessment:
    """Assess `cases` (`customer_no`, `inspected_on`), from the records dated before `cutoff`."""
    records = join_records_as_of(cases.select("customer_no", as_of=cutoff), inputs.versions)
    customer_nos, days = cases["customer_no"].to_numpy(), to_day_numbers(cases["inspected_on"])
    _, cutoffs, contract_ends = extract_entity_days(records)
    holder_starts = find_holder_starts(records, cutoffs, inputs.events)
    gaps = list_interruptions(
        records, cutoffs, contract_ends, holder_starts, inputs.versions, inputs.events
    )
    resumption_days = days.copy()
    np.maximum.at(resumption_days, gaps.entities, gaps.end)
    export_starts = np.full(cases.height, NO_DAY)
    if utility == "electricity":
        periods = build_periods(inputs.history, customer_nos, cutoffs)
        last_months = find_last_months(periods, cutoffs)
        export_starts = detect_net_metering(periods, inputs.history, last_months, periods).start
    exclusions: dict[RecordVerdict, BoolArray] = {
        "new_holder": holder_starts > days,
        "no_supply": np.isin(np.arange(cases.height), gaps.entities[gaps.end == NO_DAY]),
        "net_metering": export_starts > days - WINDOW_DAYS,
    }

    before, after = build_series(
        inputs.history, customer_nos, days, resumption_days, records, peer_levels
    )
    verdicts, *masks = compare_series(before, after)
    final_verdicts: NDArray[np.str_] = np.select(
        list(exclusions.values()), list(exclusions), verdicts
    )
    is_compared = ~np.any(list(exclusions.values()), axis=0)[:, None]
    windows = {name: mask & is_compared for name, mask in zip(WINDOW_NAMES, masks, strict=True)}
    summary = cases.select("customer_no", "inspected_on").with_columns(
        records["region"],
        pl.Series("verdict", final_verdicts.tolist()),
        *(
            _summarize_window(before if name == "baseline" else after, mask).alias(name)
            for name, mask in windows.items()
        ),
    )
    return Assessment(summary, before, after, windows)


def _summarize_window(series: MonthlySeries, window: BoolArray) -> pl.Series:
    """Return a value of `WINDOW_DTYPE` per case."""
    first_months, last_months = series.months[:, 0], series.months[:, -1]
    rows = pl.DataFrame(
        {
            "first_month": to_dates(to_month_start_days(first_months + window.argmax(axis=1))),
            "last_month": to_dates(
                to_month_start_days(last_months - window[:, ::-1].argmax(axis=1))
            ),
            "read_days": series.read_days.sum(axis=1, where=window),
            "consumption": series.energy.sum(axis=1, where=window),
            "peer_consumption": series.peer_energy.sum(axis=1, where=window),
            "level": compute_levels(series, window),
        }
    )
    return rows.select(pl.when(pl.col("level").is_not_nan()).then(pl.struct(pl.all()))).to_series()
