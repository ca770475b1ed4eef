"""The `campaign results` command."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel
from typer import Option

from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.cli.formatting import format_table, join_lines
from app.reporting.campaign_results.schemas import CampaignResults
from app.reporting.campaign_results.service import get_results

_COUNT_COLUMNS = ("leads", "decided", "hits", "hit_rate")


def show_results(
    campaign_id: int,
    by: Annotated[
        str | None,
        Option(metavar="ATTRIBUTE", help="Group selection rates and hit rates by this attribute."),
    ] = None,
) -> CommandResult:
    """Show a campaign's hits and recoveries."""
    with open_command_database() as database, database.snapshot() as snapshot:
        results = get_results(database, snapshot, campaign_id, by=by)
    return CommandResult(results, _format_results(results))


def _format_results(results: CampaignResults) -> str:
    group_columns = (*_COUNT_COLUMNS, "predicted", "recovered")
    sections = [
        join_lines(*results.summary),
        _format_groups("loss type", results.by_type, ("hits", "foreseen", "recovered"), "ntl_type"),
        _format_groups("source", results.by_source, group_columns),
        _format_groups("region", results.by_region, group_columns),
        _format_groups("inspector", results.by_inspector, group_columns),
    ]
    if breakdown := results.by:
        columns = ("customers", "selection_rate", *_COUNT_COLUMNS)
        sections.append(_format_groups(f"by {breakdown.attribute}", breakdown.groups, columns))
        sections.append(breakdown.text)
    return "\n\n".join(section for section in sections if section is not None)


def _format_groups(
    header: str, groups: Sequence[BaseModel], columns: Sequence[str], key_field: str = "group"
) -> str | None:
    """Tabulate `key_field`, titled `header`, and `columns`. Return None if `groups` is empty."""
    rows = [
        row | {header: row[key_field] or "(none)", "recovered": round(row["recovered"])}
        for row in map(dict, groups)
    ]
    return format_table(rows, [header, *columns]) if rows else None
