"""The pages of a back-bill and of its settings."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated
from uuid import UUID

from fastapi import Query, Request, Response
from pydantic import BeforeValidator

from app.reporting.back_bills import wording
from app.reporting.back_bills.schemas import BackBillQuery
from app.reporting.back_bills.service import get_back_bill
from app.reporting.back_bills.settings import list_settings
from app.web.console.rendering import (
    CUSTOMER_DATA_POLICY,
    REGIONAL_POLICY,
    create_page_router,
    render_template,
    resolve_utility,
)
from app.web.http.dependencies import Db, Snapshot
from models.back_billing.history import add_months
from models.back_billing.schemas import Calculation, MonthPart
from models.core.types import Utility
from models.point_in_time.months import HISTORY_MONTHS

router = create_page_router()
# The chart ends at most this many months after the inspection.
MAX_MONTHS_AFTER = 6


class PageQuery(BackBillQuery):
    """The choices of a back-bill, of which a form may leave the onset empty."""

    onset: Annotated[date | None, BeforeValidator(lambda value: value or None)] = None


@dataclass(frozen=True)
class ChartSeries:
    """Consecutive months, each with its energy scaled to the whole month, or None."""

    months: list[date]
    billed: list[float | None]
    expected: list[float | None]
    estimated_months: list[date]


def build_chart_series(calculation: Calculation) -> ChartSeries:
    """Return the `HISTORY_MONTHS` of billed and expected energy around the period."""
    end_month = calculation.end_date.replace(day=1)
    last_read_month = max([end_month, *(part.month for part in calculation.history)])
    last_month = min(last_read_month, add_months(end_month, MAX_MONTHS_AFTER))
    months = [add_months(last_month, offset) for offset in range(1 - HISTORY_MONTHS, 1)]

    def scale_to_month(part: MonthPart, energy: float) -> float:
        return energy * part.days_in_month / part.days

    billed = {part.month: scale_to_month(part, part.billed) for part in calculation.history}
    expected = {part.month: scale_to_month(part, part.expected) for part in calculation.months}
    return ChartSeries(
        months,
        list(map(billed.get, months)),
        list(map(expected.get, months)),
        [part.month for part in calculation.history if part.is_estimated],
    )


@router.get("/outcomes/{visit_id}/back-bill")
@CUSTOMER_DATA_POLICY
def render_back_bill_page(
    request: Request,
    database: Db,
    snapshot: Snapshot,
    visit_id: UUID,
    query: Annotated[PageQuery, Query()],
) -> Response:
    """Render a back-bill. An empty `query` takes the method and onset of the accepted one."""
    back_bill = get_back_bill(database, snapshot, visit_id, query)
    if back_bill.acceptance and not (query.method or query.onset):
        accepted = back_bill.acceptance.calculation
        stated_onset = accepted.onset.started_on if accepted.onset.status == "stated" else None
        if stated_onset or accepted.method != back_bill.method:
            query = PageQuery(method=accepted.method, onset=stated_onset)
            back_bill = get_back_bill(database, snapshot, visit_id, query)
    return render_template(
        request,
        "back_bill.html",
        bill=back_bill,
        stated_onset=query.onset,
        series=build_chart_series(back_bill),
        wording=wording,
    )


@router.get("/back-bill-settings")
@REGIONAL_POLICY
def render_back_bill_settings_page(
    request: Request, snapshot: Snapshot, utility: Utility | None = None
) -> Response:
    """Render the back-bill settings of a utility."""
    utility, utilities = resolve_utility(snapshot, utility)
    return render_template(
        request,
        "back_bill_settings.html",
        utility=utility,
        utilities=utilities,
        settings=list_settings(snapshot)[utility],
        method_names=wording.METHOD_NAMES,
    )
