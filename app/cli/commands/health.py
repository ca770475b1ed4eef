"""The `health` command."""

from app.cli import options
from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.cli.formatting import format_table, join_lines
from app.operations.health.schemas import HealthReport
from app.operations.health.service import build_health_report

_MAX_PRINTED_FEATURES = 3


def show_health(utility: options.UtilityName = "electricity") -> CommandResult:
    """Check the feed, drift, hit rates and schedules."""
    with open_command_database() as database:
        report = build_health_report(database, utility)
    return CommandResult(report, _format_health(report))


def _format_health(report: HealthReport) -> str:
    lines = [f"{report.utility.capitalize()}: {report.status}."]
    lines += [f"- {alert.level}: {alert.text}" for alert in report.alerts]
    if report.drift:
        top_features = list(report.drift.features.items())[:_MAX_PRINTED_FEATURES]
        feature_drift = ", ".join(f"{name} {drift:.2f}" for name, drift in top_features)
        lines.append(
            f"Drift since model {report.model_id} was trained, as of {report.as_of}: "
            f"scores {report.drift.score:.2f}; {feature_drift}."
        )
    hit_rates = {"since training": report.new_visits} | {
        f"campaign {hit_rate.campaign_id}": hit_rate for hit_rate in report.campaigns
    }
    if rows := [{"": name, **dict(hit_rate)} for name, hit_rate in hit_rates.items() if hit_rate]:
        lines.append(format_table(rows, ["", "visits", "hits", "predicted", "actual"]))
    return join_lines(*lines)
