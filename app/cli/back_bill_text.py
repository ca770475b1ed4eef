"""A back-bill as plain text."""

from collections.abc import Sequence

from app.cli.formatting import format_table, join_lines
from app.reporting.back_bills import wording
from app.reporting.back_bills.schemas import BackBill
from models.back_billing.schemas import MonthPart
from models.i18n.formats import format_value
from models.i18n.translation import gettext

_MONTH_FORMATS = {
    "month": "short_month",
    "days": "d",
    "days_in_month": "d",
    "seasonal_factor": ".3f",
    "expected": ",.2f",
    "billed": ",.2f",
    "unbilled": "z,.2f",
}


def format_back_bill(back_bill: BackBill) -> str:
    """Format the chosen method with its inputs, and the totals of every method."""
    chosen, unit = back_bill.estimates[0], back_bill.unit
    totals = [
        {
            "method": estimate.method,
            "unbilled_energy": _format_total(estimate.unbilled_energy),
            "amount": _format_total(estimate.amount),
            "missing_inputs": ", ".join(estimate.missing_inputs),
        }
        for estimate in back_bill.estimates
    ]
    return join_lines(
        wording.describe_result(back_bill),
        wording.describe_onset(back_bill, unit),
        wording.describe_period(back_bill),
        *map(wording.describe_exclusion, back_bill.exclusions),
        *wording.list_cautions(back_bill),
        "",
        wording.METHOD_NAMES[chosen.method],
        *wording.describe_formula(chosen, unit),
        _format_months(gettext("Reference months"), chosen.reference_months),
        _format_months(gettext("Expected against billed"), chosen.months),
        "",
        format_table(totals, list(totals[0])),
        "",
        wording.describe_acceptance(back_bill.acceptance),
        None if chosen.missing_inputs else f"checksum: {back_bill.checksum}",
    )


def _format_total(value: float | None) -> str | None:
    return None if value is None else format_value(value, ",.2f")


def _format_months(title: str, months: Sequence[MonthPart]) -> str | None:
    if not months:
        return None
    columns = [name for name in _MONTH_FORMATS if name in type(months[0]).model_fields]
    rows = [
        {name: format_value(getattr(month, name), _MONTH_FORMATS[name]) for name in columns}
        for month in months
    ]
    return f"\n{title}\n{format_table(rows, columns)}"
