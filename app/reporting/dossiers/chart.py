"""The series of a dossier's chart: the holder's own billed and expected consumption."""

from dataclasses import dataclass
from datetime import date

from models.back_billing.history import add_months
from models.back_billing.schemas import Calculation
from models.point_in_time.months import HISTORY_MONTHS


@dataclass(frozen=True)
class ChartPanel:
    """`HISTORY_MONTHS` consecutive months, and a value or None for each."""

    months: list[date]
    billed: list[float | None]
    expected: list[float | None]


def list_chart_panels(calculation: Calculation) -> list[ChartPanel]:
    """Return as many panels as the months of `calculation` need, oldest first."""
    billed = {part.month: part.billed for part in (*calculation.history, *calculation.months)}
    expected = {part.month: part.expected for part in calculation.months}
    if not billed:
        return []
    last_month = max(billed)
    counted_parts = (*calculation.estimates[0].reference_months, *calculation.months)
    first_month = min((part.month for part in counted_parts), default=last_month)
    panels: list[ChartPanel] = []
    while last_month >= first_month:
        months = [add_months(last_month, offset) for offset in range(1 - HISTORY_MONTHS, 1)]
        panels.append(ChartPanel(months, [*map(billed.get, months)], [*map(expected.get, months)]))
        last_month = add_months(last_month, -HISTORY_MONTHS)
    return panels[::-1]
