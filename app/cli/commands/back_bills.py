"""The `back-bill` and `back-bills accept` commands."""

from typing import Annotated

from typer import Option

from app.cli import options
from app.cli.back_bill_text import format_back_bill
from app.cli.database import open_command_database, write_audit_entry
from app.cli.execution import CommandResult
from app.reporting.back_bills import service
from app.reporting.back_bills.schemas import AcceptanceRequest, BackBillQuery
from app.reporting.back_bills.wording import describe_acceptance
from models.back_billing.schemas import Method

MethodOption = Annotated[Method | None, Option(help="By default, that of `back-bills settings`.")]
OnsetOption = Annotated[
    str | None, Option(metavar="YYYY-MM-DD", help="An onset that you have other evidence for.")
]


def show_back_bill(
    inspection_id: options.InspectionKey, method: MethodOption = None, onset: OnsetOption = None
) -> CommandResult:
    """Calculate the back-bill of a confirmed loss, with its inputs. It stores nothing."""
    query = BackBillQuery.model_validate({"method": method, "onset": onset})
    with open_command_database() as database, database.snapshot() as snapshot:
        back_bill = service.get_back_bill(database, snapshot, inspection_id, query)
    return CommandResult(back_bill, format_back_bill(back_bill))


def accept_back_bill(
    inspection_id: options.InspectionKey,
    checksum: Annotated[str, Option(help="The checksum that `back-bill` showed.")],
    by: Annotated[str, Option(help="Your name, for the record.")],
    method: MethodOption = None,
    onset: OnsetOption = None,
    onset_evidence: Annotated[
        str | None, Option(help="Required with --onset. The customer may read it.")
    ] = None,
) -> CommandResult:
    """Accept a back-bill: store it unchanged, and write its energy to `recovered`."""
    request = AcceptanceRequest.model_validate(
        {"checksum": checksum, "method": method, "onset": onset, "onset_evidence": onset_evidence}
    )
    with open_command_database() as database, database.transaction() as connection:
        acceptance = service.accept_back_bill(database, connection, inspection_id, request, by)
        write_audit_entry(connection)
    return CommandResult(acceptance, describe_acceptance(acceptance))
