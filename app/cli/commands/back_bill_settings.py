"""The `back-bills settings` and `back-bills set` commands."""

from typing import Annotated

from typer import Option

from app.cli import options
from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.cli.formatting import format_table
from app.reporting.back_bills import settings
from models.back_billing.schemas import BackBillSettings, Method

_COLUMNS = ["utility", *BackBillSettings.model_fields]


def list_settings() -> CommandResult:
    """List each utility's back-bill settings."""
    with open_command_transaction() as connection:
        by_utility = settings.list_settings(connection)
    rows = [{"utility": utility, **dict(values)} for utility, values in by_utility.items()]
    return CommandResult(by_utility, format_table(rows, _COLUMNS))


def set_settings(
    method: Annotated[Method | None, Option()] = None,
    max_months: Annotated[int | None, Option(help="The cap on the period.")] = None,
    reference_months: Annotated[int | None, Option(help="Read before the onset.")] = None,
    after_repair_months: Annotated[int | None, Option(help="Read after the repair.")] = None,
    hours_per_day: Annotated[
        float | None, Option(help="For contracted_power. 0 clears it.")
    ] = None,
    months_without_onset: Annotated[
        int | None, Option(help="The period to bill where no onset is known. 0 clears it.")
    ] = None,
    utility: options.UtilityName = "electricity",
) -> CommandResult:
    """Change some back-bill settings of a utility, and keep the others."""
    required = {
        "method": method,
        "max_months": max_months,
        "reference_months": reference_months,
        "after_repair_months": after_repair_months,
    }
    optional = {"hours_per_day": hours_per_day, "months_without_onset": months_without_onset}
    changes = {name: value for name, value in required.items() if value is not None}
    cleared = {name: value or None for name, value in optional.items() if value is not None}
    with open_command_transaction() as connection:
        values = dict(settings.list_settings(connection)[utility]) | changes | cleared
        stored = settings.set_settings(connection, utility, BackBillSettings(**values))
    return CommandResult(stored, format_table([{"utility": utility, **dict(stored)}], _COLUMNS))
