"""Programme results as a table."""

import polars as pl

from app.reporting.programme_results.schemas import ProgrammeResults

_COUNT_COLUMNS = ("visits", "decided", "hits", "hits_without_recovery")
_RATE_COLUMNS = ("hit_rate", "interval_low", "interval_high")
_AMOUNT_COLUMNS = (
    *("billed_amount", "actual_revenue", "modelled_revenue", "revenue", "cost", "net_value"),
    *("disputed_amount", "written_off_amount"),
)
_CASE_COUNT_COLUMNS = (
    *("actual_cases", "modelled_cases", "disputed_cases", "written_off_cases", "unvalued_cases"),
    "unpriced_visits",
)


def build_results_table(results: ProgrammeResults) -> pl.DataFrame:
    """Return a row per group, with the group in a column named as `results.by`.

    The other columns are the fields of `ProgrammeStatistics`, with `interval_low` and
    `interval_high` for `interval`. Results of several utilities have `recovered_<utility>` too.
    """
    utilities = results.total.recovered_by_utility if results.total.recovered is None else {}
    energy_columns = {f"recovered_{utility}": utility for utility in utilities}
    schema = {
        results.by: pl.String,
        **dict.fromkeys(_COUNT_COLUMNS, pl.Int64),
        **dict.fromkeys([*_RATE_COLUMNS, "recovered"], pl.Float64),
        "unit": pl.String,
        **dict.fromkeys([*energy_columns, *_AMOUNT_COLUMNS], pl.Float64),
        **dict.fromkeys(_CASE_COUNT_COLUMNS, pl.Int64),
    }
    rows = [
        {
            **dict(group),
            **dict(zip(_RATE_COLUMNS[1:], group.interval or (None, None), strict=True)),
            **{name: group.recovered_by_utility[key] for name, key in energy_columns.items()},
            results.by: group.group,
        }
        for group in results.groups
    ]
    return pl.DataFrame(rows, schema).with_columns(pl.col(_AMOUNT_COLUMNS).round(2))
