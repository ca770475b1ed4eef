"""The `losses` command."""

from typing import Annotated, Literal

from typer import Option

from app.cli import options
from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.cli.formatting import format_table, join_lines
from app.cli.progress import display_progress
from app.core.settings import Settings
from app.reporting.losses.notes import describe_balance, format_interval
from app.reporting.losses.schemas import LossReport, LossRequest, RegionLoss
from app.reporting.losses.service import build_loss_report
from app.reporting.number_formats import format_amount, format_money
from models.i18n.translation import gettext


def show_losses(
    utility: options.UtilityName = "electricity",
    by: Annotated[Literal["region"] | None, Option(help="Add a row per region.")] = None,
) -> CommandResult:
    """Estimate the energy and money that are still lost in a year, from random inspections."""
    request = LossRequest(utility=utility, by=by)
    with open_command_database() as database, display_progress() as progress:
        report = build_loss_report(database, Settings(), request, progress)
    return CommandResult(report, _format_report(report))


def _format_report(report: LossReport) -> str:
    total, unit = report.total, gettext(report.unit)
    lines = []
    if total.energy_interval:
        lines.append(
            gettext(
                "Still lost: {energy} {unit} a year (95% interval {interval}).",
                energy=format_amount(total.energy),
                unit=unit,
                interval=format_interval(total.energy_interval),
            )
        )
    if total.money_interval:
        lines.append(
            gettext(
                "That is worth {money} ({interval}).",
                money=format_money(total.money),
                interval=format_interval(total.money_interval, is_money=True),
            )
        )
    if total.inspections:
        lines.append(
            gettext(
                "Random inspections: {inspections:,}. Losses found: {losses_found:,}.",
                **dict(total),
            )
        )
    if report.balance:
        lines.append(describe_balance(report.balance, unit))
    if rows := [_build_region_row(region, unit) for region in report.regions or []]:
        lines.append("\n" + format_table(rows, list(rows[0])))
    return join_lines(*lines, *(f"\n{note}" for note in report.notes)).strip()


def _build_region_row(loss: RegionLoss, unit: str) -> dict[str, str]:
    return {
        gettext("Region"): loss.region or gettext("No region"),
        gettext("{unit} a year", unit=unit): format_amount(loss.energy),
        gettext("95% interval"): format_interval(loss.energy_interval),
        gettext("Money a year"): format_money(loss.money),
        gettext("Random inspections"): format_amount(loss.inspections),
        gettext("Losses"): format_amount(loss.losses_found),
    }
