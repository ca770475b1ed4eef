"""Add up inspections across campaigns."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import polars as pl
from sqlalchemy import ColumnElement, Connection, Double, Subquery, and_, case, func, select, true

from app.db.dataframes import read_frame
from app.records.inspections.findings import fill_loss_types
from app.records.inspections.tables import IS_NOT_PRESUMED, inspections
from app.reporting.campaign_results.inspection_results import select_inspection_results
from app.reporting.campaign_results.money import build_money, build_money_sums, describe_money
from app.reporting.programme_results.schemas import (
    UNKNOWN_LOSS_TYPE,
    GroupField,
    ProgrammeGroup,
    ProgrammeRequest,
    ProgrammeResults,
    ProgrammeStatistics,
)
from models.core.types import UNITS, Utility
from models.i18n.translation import gettext, ngettext

# The column of `select_inspection_results` behind a field of another name.
_KEY_COLUMNS = {"month": "inspected_on", "campaign": "campaign_id"}


def get_programme_results(connection: Connection, request: ProgrammeRequest) -> ProgrammeResults:
    """Return the totals of the inspections that `request` selects, and those of each group."""
    sums = _fetch_sums(connection, request)
    utilities = sorted(sums["utility"].unique())
    totals = [
        pl.exclude("utility", "group", "recovered").sum(),
        *(pl.col("recovered").filter(utility=name).sum().alias(name) for name in utilities),
    ]
    total = _build_statistics(sums.select(totals).row(0, named=True), utilities, has_hit_rate=True)
    groups = sums.group_by("group").agg(totals).sort("group", nulls_last=True)
    omitted_count = 0
    if not request.include_outside:
        omitted_count = _count_inspections(connection, request) - total.visits
    return ProgrammeResults(
        **dict(request),
        total=total,
        groups=[
            ProgrammeGroup(
                group=None if row["group"] is None else str(row["group"]),
                **dict(_build_statistics(row, utilities, has_hit_rate=request.by != "loss_type")),
            )
            for row in groups.iter_rows(named=True)
        ],
        omitted_visits=omitted_count,
        summary=list(_describe_total(total, omitted_count)),
    )


def _match_utility(request: ProgrammeRequest) -> ColumnElement[bool]:
    return inspections.c.utility == request.utility if request.utility else true()


def _match_period(request: ProgrammeRequest, day: ColumnElement[date]) -> ColumnElement[bool]:
    since, until = request.since, request.until
    return and_(day >= since if since else true(), day <= until if until else true())


def _count_inspections(connection: Connection, request: ProgrammeRequest) -> int:
    """Count the inspections of the period and the utility, in campaigns or not."""
    is_in_period = _match_period(request, inspections.c.inspected_on)
    query = select(func.count()).where(IS_NOT_PRESUMED, _match_utility(request), is_in_period)
    return connection.execute(query).scalar_one()


def _fetch_sums(connection: Connection, request: ProgrammeRequest) -> pl.DataFrame:
    """Return `utility`, `group` and the additive figures, in any number of rows per group."""
    rows = select_inspection_results(
        _match_utility(request), include_outside=request.include_outside
    )
    # The period is applied to the result, since an earlier inspection may have decided a lead.
    rows = rows.where(_match_period(request, rows.selected_columns.inspected_on))
    # OFFSET 0 makes Postgres compute each column once, and not once per aggregate.
    results = rows.offset(0).subquery()
    row = results.c
    keys = [key.label(name) for name, key in _build_group_keys(results, request.by).items()]
    figures = [
        func.count().label("visits"),
        func.count().filter(row.is_decided).label("decided"),
        func.count().filter(row.is_hit).label("hits"),
        func.count(row.recovered).label("hits_with_recovery"),
        func.sum(row.recovered, type_=Double).label("recovered"),
        *build_money_sums(results),
    ]
    sums = read_frame(connection, select(row.utility, *keys, *figures).group_by(row.utility, *keys))
    group = pl.col("key")
    if request.by == "month":
        group = group.dt.to_string("%Y-%m")
    elif request.by == "loss_type":
        sums = fill_loss_types(connection, sums)
        group = pl.when(outcome="ntl").then(pl.col("ntl_type").fill_null(UNKNOWN_LOSS_TYPE))
    return sums.select("utility", *(figure.name for figure in figures), group=group)


def _build_group_keys(results: Subquery, by: GroupField) -> dict[str, ColumnElement[Any]]:
    """Build the SQL keys from which the group is derived, by label."""
    row = results.c
    if by != "loss_type":
        return {"key": row[_KEY_COLUMNS.get(by, by)]}
    needs_finding = (row.outcome == "ntl") & row.ntl_type.is_(None)
    return {
        "outcome": row.outcome,
        "ntl_type": row.ntl_type,
        "finding": case((needs_finding, row.finding)),
    }


def _build_statistics(
    totals: Mapping[str, Any], utilities: Sequence[Utility], *, has_hit_rate: bool
) -> ProgrammeStatistics:
    """Build the statistics of summed figures, with the energy under each of `utilities`."""
    from models.metrics.ranking import compute_wilson_interval

    visit_count, decided_count, hit_count = totals["visits"], totals["decided"], totals["hits"]
    has_hit_rate = has_hit_rate and decided_count > 0
    energy = {utility: totals[utility] for utility in utilities}
    has_prices = not visit_count or totals["unpriced_visits"] < visit_count
    return ProgrammeStatistics(
        **dict(build_money(totals, has_prices=has_prices)),
        visits=visit_count,
        decided=decided_count,
        hits=hit_count,
        hit_rate=hit_count / decided_count if has_hit_rate else None,
        interval=compute_wilson_interval(hit_count, decided_count) if has_hit_rate else None,
        recovered=sum(energy.values()) if len(utilities) <= 1 else None,
        unit=UNITS[utilities[0]] if len(utilities) == 1 else None,
        recovered_by_utility=energy,
        hits_without_recovery=hit_count - totals["hits_with_recovery"],
    )


def _describe_total(total: ProgrammeStatistics, omitted_count: int) -> Iterator[str]:
    """Yield the sentences that qualify the total."""
    yield from describe_money(total)
    if count := total.hits_without_recovery:
        yield gettext("No recovery is stated for {count:,} of the losses.", count=count)
    if omitted_count:
        yield ngettext(
            "{count:,} visit belongs to no campaign, and is not in these figures.",
            "{count:,} visits belong to no campaign, and are not in these figures.",
            omitted_count,
        )
