"""Calculating and accepting the back-bill of an inspection."""

import hashlib
from datetime import date
from uuid import UUID

from pydantic_core import to_json
from sqlalchemy import Connection, insert

from app.core.errors import ConflictError, InvalidInputError
from app.core.settings import get_configured_currency
from app.db.database import Database, acquire_advisory_lock
from app.ingestion.inspections import correct_inspection
from app.records.common.customer_keys import get_customer_no
from app.records.inspections.lookup import resolve_key
from app.records.inspections.schemas import InspectionPatch
from app.records.inspections.service import get_inspection
from app.records.snapshot import CustomerSnapshot
from app.reporting.back_bills.acceptances import load_acceptances
from app.reporting.back_bills.cases import load_case
from app.reporting.back_bills.schemas import (
    AcceptanceRequest,
    BackBill,
    BackBillAcceptance,
    BackBillQuery,
    InspectionCalculation,
)
from app.reporting.back_bills.settings import list_settings
from app.reporting.back_bills.tables import back_bill_acceptances
from app.reporting.back_bills.wording import describe_missing_inputs
from models.back_billing.calculation import calculate_back_bill
from models.core.types import UNITS
from models.i18n.translation import gettext

CHECKSUM_LENGTH = 16
MIN_ONSET = date(1901, 1, 1)


def get_back_bill(
    database: Database, snapshot: Connection, key: str | UUID, query: BackBillQuery | None = None
) -> BackBill:
    """Calculate the back-bill of the inspection whose `id` or `inspection_id` is `key`.

    Raises:
        NotFoundError: The inspection is voided, or does not exist.
        ConflictError: It is pending or rejected, or its outcome is not `ntl`.
        InvalidInputError: `query.onset` does not precede it.
    """
    query = query or BackBillQuery()
    inspection = get_inspection(snapshot, resolve_key(snapshot, key).id)
    if inspection["outcome"] != "ntl":
        raise ConflictError(
            gettext(
                "Only a confirmed loss has a back-bill, and the outcome of inspection {key!r} is "
                "{outcome}.",
                key=str(key),
                outcome=inspection["outcome"],
            )
        )
    if query.onset and not MIN_ONSET <= query.onset < inspection["inspected_on"]:
        raise InvalidInputError(
            gettext(
                "The onset must be after 1900 and before the inspection of {day:day}.",
                day=inspection["inspected_on"],
            )
        )
    utility = inspection["utility"]
    customer_no = get_customer_no(snapshot, inspection["customer_id"])
    settings = list_settings(snapshot)[utility]
    acceptances = load_acceptances(snapshot, customer_no)
    other_back_bills = [
        other.calculation
        for other_uuid, other in acceptances.in_force.items()
        if other_uuid != inspection["id"] and other.calculation.utility == utility
    ]
    customers = CustomerSnapshot(database, snapshot, utility).with_all_records()
    case, tariff = load_case(
        customers, inspection, customer_no, settings, query.onset, other_back_bills
    )
    calculation = calculate_back_bill(case, settings, query.method, query.onset)
    identity = {name: inspection[name] for name in ("id", "customer_id", "utility", "inspected_on")}
    basis = [
        identity,
        calculation.onset.status,
        calculation.onset.started_on,
        calculation.start_date,
        calculation.estimates[0],
    ]
    return BackBill(
        **dict(calculation),
        **identity,
        inspection_id=inspection["inspection_id"],
        tariff=tariff,
        unit=UNITS[utility],
        currency=get_configured_currency(),
        checksum=hashlib.sha256(to_json(basis)).hexdigest()[:CHECKSUM_LENGTH],
        recovered=inspection["recovered"],
        acceptance=acceptances.in_force.get(inspection["id"]),
        superseded=acceptances.list_superseded(inspection["id"]),
    )


def accept_back_bill(
    database: Database, connection: Connection, key: str, request: AcceptanceRequest, actor: str
) -> BackBillAcceptance:
    """Store the calculation, and write its energy to the inspection's `recovered`.

    Accepting the calculation that is in force changes nothing.

    Raises:
        ConflictError: The calculation does not have `request.checksum`, or has no result.
    """
    if not actor.strip():
        raise InvalidInputError(gettext("The name of the person who accepts is empty."))
    inspection = get_inspection(connection, resolve_key(connection, key).id, for_update=True)
    customer_no = get_customer_no(connection, inspection["customer_id"])
    # Otherwise two losses of one customer could both be accepted for the same days.
    acquire_advisory_lock(connection, f"back-bills of customer {customer_no}")
    with database.snapshot() as snapshot:
        back_bill = get_back_bill(database, snapshot, inspection["id"], request)
    if back_bill.checksum != request.checksum:
        raise ConflictError(
            gettext(
                "Nothing was accepted: the calculation differs from the one with checksum "
                "{checksum!r}. Review it again, and accept it with the same method and onset.",
                checksum=request.checksum,
            )
        )
    if back_bill.unbilled_energy is None:
        raise ConflictError(
            gettext(
                "Nothing was accepted: this method has no result. {cause}",
                cause=describe_missing_inputs(back_bill.missing_inputs),
            )
        )
    if (accepted := back_bill.acceptance) and (
        accepted.calculation.checksum == request.checksum
        and accepted.onset_evidence == request.onset_evidence
    ):
        return accepted
    patch = InspectionPatch.model_validate({"recovered": back_bill.unbilled_energy})
    correct_inspection(connection, back_bill.id, patch, actor)
    connection.execute(
        insert(back_bill_acceptances).values(
            inspection_uuid=back_bill.id,
            customer_no=customer_no,
            accepted_by=actor,
            onset_evidence=request.onset_evidence,
            calculation=back_bill.model_dump(include=set(InspectionCalculation.model_fields)),
        )
    )
    return load_acceptances(connection, customer_no).in_force[back_bill.id]
