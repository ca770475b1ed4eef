"""The `data report` command."""

from collections.abc import Mapping
from typing import Annotated

from typer import Option

from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.cli.formatting import format_counts, format_table, join_lines
from app.reporting.data_quality.schemas import UtilityReport
from app.reporting.data_quality.service import build_data_report
from models.core.types import UNITS, Utility
from models.data_quality.counts import EXAMPLE_CUSTOMERS
from models.monitoring.alerts import Alert

_MAX_PRINTED_MONTHS = 12


def show_data_report(
    utility: Annotated[Utility | None, Option(help="If omitted, each that has data.")] = None,
) -> CommandResult:
    """List data-quality problems by severity, and whether the data is sufficient for training."""
    with open_command_database() as database:
        report = build_data_report(database, utility)
    return CommandResult(report, "\n\n".join(map(_format_utility_report, report.utilities)))


def _format_utility_report(report: UtilityReport) -> str:
    readings = report.readings
    labels = report.labels
    anomaly_counts = {
        name.replace("_", " "): count
        for name, count in readings.model_dump(exclude={"readings", "customers"}).items()
        if count
    }
    return join_lines(
        f"{report.utility.capitalize()}: {report.status}.",
        *map(_format_alert, report.alerts),
        "",
        f"Readings: {readings.readings:,} of {readings.customers:,} customers. "
        f"Oddities: {_format_counts_or_none(anomaly_counts)}.",
        f"Outcomes: {_format_counts_or_none(labels.outcomes)}. "
        f"Loss types: {_format_counts_or_none(labels.loss_types)}.",
        f"Labelled visits with no earlier reading: {labels.visits_without_earlier_readings:,}.",
        "Models that the labels support, with their cases: "
        f"{_format_counts_or_none(labels.models)}.",
        _format_months(report) if report.months else None,
    )


def _format_alert(alert: Alert) -> str:
    examples = alert.evidence.get(EXAMPLE_CUSTOMERS)
    return join_lines(
        f"- {alert.level}: {alert.text}",
        f"  For example: {', '.join(examples)}" if examples else None,
    )


def _format_months(report: UtilityReport) -> str:
    months = report.months
    rows = [
        {
            "month": f"{month.month:%Y-%m}",
            "customers": f"{month.customers:,}",
            "readings": f"{month.readings:,}",
            UNITS[report.utility]: f"{month.energy:,.0f}",
            "low": month.low,
        }
        for month in months[-_MAX_PRINTED_MONTHS:]
    ]
    truncation_notice = None
    if len(months) > len(rows):
        truncation_notice = f"The months go back to {months[0].month:%Y-%m}; --json has them all."
    return join_lines("", format_table(rows, list(rows[0])), truncation_notice)


def _format_counts_or_none(counts: Mapping[str, int]) -> str:
    return format_counts(counts) or "none"
