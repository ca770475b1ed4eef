"""The `inspections accept` and `inspections reject` commands."""

from typing import Annotated

from typer import Argument, Option

from app.cli import options
from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.core.errors import InvalidInputError
from app.ingestion import inspection_review
from app.records.inspections.schemas import Acceptance, ReviewSelection

_Keys = Annotated[list[str] | None, Argument(help="One or more inspection_ids or ids.")]
_Inspector = Annotated[str | None, Option(help="All pending outcomes of this inspector key name.")]
_Reason = Annotated[str | None, Option(help="All pending outcomes with this review_reason.")]


def accept_outcomes(
    inspection_ids: _Keys = None,
    inspector: _Inspector = None,
    reason: _Reason = None,
    customer: Annotated[
        str | None, Option(help="For one outcome: the correct customer id.")
    ] = None,
    new_id: Annotated[
        str | None, Option(help="For one outcome: a new inspection_id, if its key is in use.")
    ] = None,
    by: options.Actor = options.DEFAULT_ACTOR,
) -> CommandResult:
    """Accept the selected pending or rejected outcomes, atomically."""
    selection = _build_selection(inspection_ids, inspector, reason)
    changes = Acceptance(customer_id=customer, inspection_id=new_id)
    with open_command_transaction() as connection:
        result = inspection_review.accept_outcomes(connection, selection, by, changes)
    undo_hint = f" To undo: meterhound imports undo {result.import_id}" if result.import_id else ""
    return CommandResult(result, f"Outcomes accepted: {result.accepted:,}.{undo_hint}")


def reject_outcomes(
    inspection_ids: _Keys = None,
    inspector: _Inspector = None,
    reason: _Reason = None,
    by: options.Actor = options.DEFAULT_ACTOR,
) -> CommandResult:
    """Reject pending outcomes. They and their photos stay readable."""
    selection = _build_selection(inspection_ids, inspector, reason)
    with open_command_transaction() as connection:
        result = inspection_review.reject_outcomes(connection, selection, by)
    return CommandResult(result, f"Outcomes rejected: {result.rejected:,}.")


def _build_selection(
    inspection_ids: list[str] | None, inspector: str | None, reason: str | None
) -> ReviewSelection:
    if bool(inspection_ids) == bool(inspector or reason):
        raise InvalidInputError("Give either ids, or at least one of --inspector and --reason.")
    return ReviewSelection(ids=inspection_ids or [], recorded_by=inspector, review_reason=reason)
