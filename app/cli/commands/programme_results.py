"""The `results` command."""

from typing import Annotated

from typer import Option

from app.cli import options
from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.cli.formatting import format_output_notice, format_table, join_lines
from app.core.file_writers import check_writable, write_table
from app.reporting.programme_results.export import build_results_table
from app.reporting.programme_results.schemas import (
    GroupField,
    ProgrammeRequest,
    ProgrammeResults,
    ProgrammeStatistics,
)
from app.reporting.programme_results.service import get_programme_results
from models.core.types import UNITS, Utility

_DEFAULTS = ProgrammeRequest()


def show_programme_results(
    since: Annotated[
        str | None, Option(metavar="YYYY-MM-DD", help="The first day of inspection.")
    ] = None,
    until: Annotated[
        str | None, Option(metavar="YYYY-MM-DD", help="The last day of inspection.")
    ] = None,
    by: Annotated[GroupField, Option(help="The field to group by.")] = _DEFAULTS.by,
    utility: Annotated[Utility | None, Option(help="If omitted, all.")] = None,
    include_outside: Annotated[
        bool, Option("--include-outside", help="Also count inspections outside any campaign.")
    ] = False,
    out: options.OptionalTableOutput = None,
) -> CommandResult:
    """Show inspections, hit rate, energy, money and cost of all campaigns together."""
    request = ProgrammeRequest(
        since=since, until=until, by=by, utility=utility, include_outside=include_outside
    )
    check_writable(out)
    with open_command_database() as database, database.snapshot() as snapshot:
        results = get_programme_results(snapshot, request)
    if out:
        write_table(out, [build_results_table(results)])
    return CommandResult(results, join_lines(_format_results(results), format_output_notice(out)))


def _format_results(results: ProgrammeResults) -> str:
    rows = [
        {results.by: group.group or "(none)", **_format_figures(group)} for group in results.groups
    ]
    rows.append({results.by: "total", **_format_figures(results.total)})
    return join_lines(
        format_table(rows, list(rows[0])) + "\n" if results.groups else "No inspections to count.",
        *results.summary,
        "--include-outside counts them." if results.omitted_visits else None,
    )


def _format_figures(statistics: ProgrammeStatistics) -> dict[str, str | None]:
    amounts = {
        **{
            f"{utility} {UNITS[utility]}" if statistics.unit is None else statistics.unit: energy
            for utility, energy in statistics.recovered_by_utility.items()
        },
        "collected": statistics.actual_revenue,
        "modelled": statistics.modelled_revenue,
        "cost": statistics.cost,
        "net value": statistics.net_value,
    }
    interval = statistics.interval
    return {
        **{name: f"{getattr(statistics, name):,}" for name in ("visits", "decided", "hits")},
        "hit rate (95% interval)": interval
        and f"{statistics.hit_rate:.0%} ({interval[0]:.0%} to {interval[1]:.0%})",
        **{name: None if value is None else f"{value:z,.0f}" for name, value in amounts.items()},
    }
