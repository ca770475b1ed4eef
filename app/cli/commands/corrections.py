"""The `inspections correct` and `inspections void` commands."""

from typing import Annotated

from typer import Option

from app.cli import options
from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.cli.formatting import join_lines
from app.core.errors import InvalidInputError
from app.ingestion import inspections
from app.records.inspections.lookup import resolve_key
from app.records.inspections.schemas import InspectionPatch


def correct_inspection(
    inspection_id: options.InspectionKey,
    assignments: Annotated[
        list[str],
        Option("--set", metavar="COLUMN=VALUE", help="An empty value clears it. Repeatable."),
    ],
    by: options.Actor = options.DEFAULT_ACTOR,
) -> CommandResult:
    """Change some columns of an inspection, and keep the others."""
    changes = {}
    for assignment in assignments:
        column, separator, value = assignment.partition("=")
        if not (column.strip() and separator):
            raise InvalidInputError(f"--set takes COLUMN=VALUE, not {assignment!r}.")
        changes[column.strip()] = value or None
    patch = InspectionPatch.model_validate(changes)
    with open_command_transaction() as connection:
        inspection_uuid = resolve_key(connection, inspection_id).id
        corrected = inspections.correct_inspection(connection, inspection_uuid, patch, by)
    lines = (f"{name}: {value}" for name, value in corrected.items() if value is not None)
    return CommandResult(corrected, join_lines(*lines))


def void_inspection(
    inspection_id: options.InspectionKey, by: options.Actor = options.DEFAULT_ACTOR
) -> CommandResult:
    """Void an inspection. Its history and photos are kept."""
    with open_command_transaction() as connection:
        inspection_uuid = resolve_key(connection, inspection_id).id
        result = inspections.void_inspection(connection, inspection_uuid, by)
    undo_command = f"meterhound imports undo {result['import_id']}"
    return CommandResult(result, f"Voided {inspection_id!r}. To restore it: {undo_command}")
