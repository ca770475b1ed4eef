"""The one calculation that a dossier shows: the accepted back-bill, or else today's estimate."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from app.core.errors import ConflictError
from app.reporting.back_bills.schemas import BackBill, InspectionCalculation
from models.back_billing.schemas import MonthPart
from models.i18n.translation import gettext


@dataclass(frozen=True)
class DossierCalculation:
    """A calculation by one method. The other fields are None unless a person accepted it."""

    bill: InspectionCalculation
    accepted_by: str | None = None
    accepted_at: datetime | None = None
    onset_evidence: str | None = None


def select_calculation(back_bill: BackBill) -> DossierCalculation:
    """Return the calculation to show, without other methods or other holders' months.

    Raises:
        ConflictError: The accepted calculation counts days before the holder's start, which was
            recorded after the acceptance.
    """
    accepted = back_bill.acceptance
    bill = accepted.calculation if accepted else back_bill
    estimate = bill.estimates[0]
    holder_start = max(
        (limit.first_day for limit in back_bill.limits if limit.cause == "holder_start"),
        default=date.min,
    )
    counted_months = [*estimate.reference_months, *estimate.months]
    if any(_starts_before(part, holder_start) for part in counted_months):
        raise ConflictError(
            gettext(
                "The accepted back-bill uses consumption from before {day:day}, when the holder "
                "changed. Accept a new back-bill first.",
                day=holder_start,
            )
        )
    # Months after the visit may be a later holder's, so they are shown only as a reference.
    last_month = max([bill.end_date, *(part.month for part in counted_months)])
    history = [
        part
        for part in bill.history
        if part.month <= last_month and not _starts_before(part, holder_start)
    ]
    values = {name: getattr(bill, name) for name in InspectionCalculation.model_fields}
    shown = InspectionCalculation(**values | {"estimates": [estimate], "history": history})
    if accepted is None:
        return DossierCalculation(shown)
    return DossierCalculation(
        shown, accepted.accepted_by, accepted.accepted_at, accepted.onset_evidence
    )


def _starts_before(part: MonthPart, day: date) -> bool:
    """Return whether `part` has too many days to lie wholly on or after `day`."""
    return part.month + timedelta(part.days_in_month - part.days) < day
