"""The rule that values a case by its real money, and models only what is still unknown."""

from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import CTE, ColumnElement, Double, Label, Subquery, case, func

from app.reporting.campaign_results.schemas import Money
from app.reporting.number_formats import format_money
from models.i18n.translation import gettext, ngettext

# Nothing more is expected of these cases, at least until their status changes.
_UNPAID_STATUSES = ("disputed", "written_off")


def build_money_columns(
    rows: Subquery, price_lists: CTE, *, is_hit: ColumnElement[bool], unit_price: ColumnElement[Any]
) -> list[Label[Any]]:
    """Build the money of an inspection.

    Args:
        rows: Has the inspection's `outcome`, `recovered`, `case_status` and both amounts.
        price_lists: Has its `collection_rate` and `visit_cost`, which are null without prices.
        is_hit: Whether it counts as a hit. The energy of any other row has no value.
        unit_price: The price of one unit in the customer's tariff.

    Returns:
        `billed_amount`, `actual_revenue`, `modelled_revenue`, `disputed_amount`,
        `written_off_amount` and `cost`, each null where it does not apply, and `is_unvalued`.
    """
    row = rows.c
    status, billed = row["case_status", "billed_amount"]
    is_loss = row.outcome == "ntl"
    collected = func.coalesce(row.collected_amount, 0)
    actual = func.coalesce(row.collected_amount, case((status == "paid", billed)))
    energy_value = case((is_hit & row.recovered.is_not(None), row.recovered * unit_price))
    # `collection_rate` is a fraction of the whole bill, so payments use up the expected amount.
    expected = case(
        (status.in_(_UNPAID_STATUSES), 0),
        (status == "paid", func.coalesce(actual, energy_value)),
        else_=func.coalesce(billed, energy_value) * price_lists.c.collection_rate,
    )
    # Postgres's `greatest` ignores a null.
    modelled = func.nullif(func.greatest(expected - func.coalesce(actual, 0), 0), 0)
    outstanding = func.greatest(billed - collected, 0)
    return [
        case((is_loss, billed)).label("billed_amount"),
        case((is_loss, actual)).label("actual_revenue"),
        case((is_loss, modelled)).label("modelled_revenue"),
        *(
            case((is_loss & (status == name), outstanding)).label(f"{name}_amount")
            for name in _UNPAID_STATUSES
        ),
        price_lists.c.visit_cost.label("cost"),
        (is_hit & (collected == 0) & expected.is_(None)).label("is_unvalued"),
    ]


def build_money_sums(results: Subquery) -> list[Label[Any]]:
    """Build the additive aggregates of `select_inspection_results` that `build_money` takes."""
    row = results.c
    amounts = row[
        *("billed_amount", "actual_revenue", "modelled_revenue"),
        *("disputed_amount", "written_off_amount", "cost"),
    ]
    return [
        *(func.sum(amount, type_=Double).label(amount.name) for amount in amounts),
        func.count().filter(row.actual_revenue > 0).label("actual_cases"),
        func.count(row.modelled_revenue).label("modelled_cases"),
        func.count(row.disputed_amount).label("disputed_cases"),
        func.count(row.written_off_amount).label("written_off_cases"),
        func.count().filter(row.is_unvalued).label("unvalued_cases"),
        func.count().filter(row.cost.is_(None)).label("unpriced_visits"),
    ]


def build_money(sums: Mapping[str, Any], *, has_prices: bool) -> Money:
    """Build the money of a set of inspections from its `build_money_sums`, none of them null."""
    revenue = sums["actual_revenue"] + sums["modelled_revenue"]
    is_cost_known = has_prices and not sums["unpriced_visits"]
    totals = {
        "revenue": revenue if has_prices or sums["actual_cases"] else None,
        "modelled_revenue": sums["modelled_revenue"] if has_prices else None,
        "cost": sums["cost"] if has_prices else None,
        "net_value": revenue - sums["cost"] if is_cost_known else None,
    }
    return Money.model_validate({**sums, **totals})


def describe_money(money: Money) -> Iterator[str]:
    """Yield the sentences that say which part of `money.revenue` is real, and what it omits."""
    if money.actual_cases:
        yield ngettext(
            "Collected: {amount}, from {count:,} case.",
            "Collected: {amount}, from {count:,} cases.",
            money.actual_cases,
            amount=format_money(money.actual_revenue),
        )
    if money.modelled_cases:
        yield ngettext(
            "Modelled from your prices, and not yet recorded as collected: {amount}, from "
            "{count:,} case.",
            "Modelled from your prices, and not yet recorded as collected: {amount}, from "
            "{count:,} cases.",
            money.modelled_cases,
            amount=format_money(money.modelled_revenue),
        )
    if money.disputed_cases:
        yield ngettext(
            "{count:,} case is disputed, and counts only for what was collected.",
            "{count:,} cases are disputed, and count only for what was collected.",
            money.disputed_cases,
        )
    if money.written_off_cases:
        yield ngettext(
            "{count:,} case is written off, and counts only for what was collected.",
            "{count:,} cases are written off, and count only for what was collected.",
            money.written_off_cases,
        )
    if money.unpriced_visits:
        yield gettext(
            "No prices are set for {count:,} of the visits, so their cost is unknown and only "
            "their payments count.",
            count=money.unpriced_visits,
        )
