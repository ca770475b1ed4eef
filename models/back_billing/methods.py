"""The five methods of estimating what a customer would have been billed.

Each input is rounded before it is used, so that the shown inputs reproduce the result.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from statistics import median

import numpy as np

from models.back_billing.case import FACTOR_DECIMALS, ONE_DAY, Case
from models.back_billing.history import (
    ENERGY_DECIMALS,
    MIN_BILL_DAYS,
    SHORTEST_MONTH_DAYS,
    add_months,
)
from models.back_billing.schemas import (
    MIN_REFERENCE_MONTHS,
    BackBillSettings,
    BilledMonth,
    Method,
    MethodEstimate,
    MissingInput,
    MonthPart,
    Seasonality,
)
from models.core.arrays import BoolArray, FloatArray

HIGHEST_MONTH_COUNT = 3
MONEY_DECIMALS = 2


@dataclass(frozen=True)
class MethodInputs:
    """What every method reads."""

    case: Case
    settings: BackBillSettings
    # The onset, or the start of the period without one. None if there is neither.
    loss_start: date | None
    # Per day, whether it is back-billed.
    is_billable: BoolArray

    def flag_reference_days(self) -> BoolArray:
        """Flag the measured days of the `reference_months` before `loss_start`."""
        if self.loss_start is None:
            return np.zeros_like(self.is_billable)
        first_day = add_months(self.loss_start, -self.settings.reference_months)
        is_before = self.case.history.flag_days(first_day, self.loss_start - ONE_DAY)
        return is_before & self.case.is_measured


def estimate_by_method(method: Method, inputs: MethodInputs) -> MethodEstimate:
    """Return the inputs of `method`, and its months and totals unless one is missing."""
    estimate, factors = _METHOD_FUNCTIONS[method](inputs)
    if inputs.loss_start is None:
        # Without an onset, no readings are before it.
        others = [name for name in estimate.missing_inputs if name != "readings_before_onset"]
        estimate.missing_inputs = ["onset", *others]
    elif not inputs.is_billable.any():
        estimate.missing_inputs.insert(0, "billable_days")
    if estimate.missing_inputs:
        return estimate
    for part in inputs.case.history.list_months(inputs.is_billable, factors):
        expected = round(_compute_expected(estimate, part), ENERGY_DECIMALS)
        unbilled = round(expected - part.billed, ENERGY_DECIMALS)
        estimate.months.append(BilledMonth(**dict(part), expected=expected, unbilled=unbilled))
    expected = round(sum(month.expected for month in estimate.months), ENERGY_DECIMALS)
    billed = round(sum(month.billed for month in estimate.months), ENERGY_DECIMALS)
    estimate.expected_energy, estimate.billed_energy = expected, billed
    estimate.unbilled_energy = max(0.0, round(expected - billed, ENERGY_DECIMALS))
    if (price := inputs.case.price) is not None:
        estimate.amount = round(estimate.unbilled_energy * price, MONEY_DECIMALS)
    return estimate


def _compute_expected(estimate: MethodEstimate, part: MonthPart) -> float:
    if estimate.contracted_power_kw and estimate.hours_per_day:
        return estimate.contracted_power_kw * estimate.hours_per_day * part.days
    return (estimate.monthly_level or 0) * _compute_weight(part)


def _compute_weight(part: MonthPart) -> float:
    return part.seasonal_factor * part.days / part.days_in_month


# An estimate with only its inputs, and the seasonal factor per day if it has any.
type _Basis = tuple[MethodEstimate, FloatArray | None]


def _build_basis(
    method: Method,
    reference: list[MonthPart],
    factors: FloatArray | None = None,
    seasonality: Seasonality = "none",
) -> _Basis:
    weight = sum(map(_compute_weight, reference))
    level = round(sum(part.billed for part in reference) / weight, ENERGY_DECIMALS)
    estimate = MethodEstimate(
        method=method,
        monthly_level=level,
        mean_level=level,
        reference_months=reference,
        seasonality=seasonality,
    )
    return estimate, factors


def _build_seasonal_basis(method: Method, case: Case, is_reference: BoolArray) -> _Basis:
    """Take the seasons from similar customers, else from a whole year of reference days."""
    factors = case.peer_factors
    seasonality: Seasonality = "similar_customers"
    if factors is None:
        factors = _compute_own_factors(case, is_reference)
        seasonality = "none" if factors is None else "own_history"
    reference = case.history.list_months(is_reference, factors)
    return _build_basis(method, reference, factors, seasonality)


def _compute_own_factors(case: Case, is_reference: BoolArray) -> FloatArray | None:
    """Return, per day, its calendar month's level over the year's. None without all 12 months."""
    levels = case.history.compute_calendar_levels(is_reference)
    if np.isnan(levels).any() or not levels.any():
        return None
    factors = np.round(levels / levels.mean(), FACTOR_DECIMALS)
    return np.asarray(factors[case.history.calendar_months])


def _report_missing(method: Method, *names: MissingInput) -> _Basis:
    return MethodEstimate(method=method, missing_inputs=list(names)), None


def _use_own_level(inputs: MethodInputs) -> _Basis:
    is_reference = inputs.flag_reference_days()
    if is_reference.sum() < MIN_REFERENCE_MONTHS * SHORTEST_MONTH_DAYS:
        return _report_missing("own_level", "readings_before_onset")
    estimate, factors = _build_seasonal_basis("own_level", inputs.case, is_reference)
    # A few high months raise the mean, and a few low ones leave the median too high.
    parts = [part for part in estimate.reference_months if part.seasonal_factor]
    median_level = median(part.billed / _compute_weight(part) for part in parts)
    estimate.median_level = round(median_level, ENERGY_DECIMALS)
    estimate.monthly_level = min(estimate.median_level, estimate.mean_level or 0)
    return estimate, factors


def _use_highest_months(inputs: MethodInputs) -> _Basis:
    parts = inputs.case.history.list_months(inputs.flag_reference_days())
    parts = [part for part in parts if part.days >= MIN_BILL_DAYS]
    if len(parts) < HIGHEST_MONTH_COUNT:
        return _report_missing("highest_months", "readings_before_onset")
    parts.sort(key=lambda part: part.billed / _compute_weight(part))
    highest = sorted(parts[-HIGHEST_MONTH_COUNT:], key=lambda part: part.month)
    return _build_basis("highest_months", highest)


def _use_after_repair(inputs: MethodInputs) -> _Basis:
    case, history = inputs.case, inputs.case.history
    last_day = add_months(case.inspected_on, inputs.settings.after_repair_months) - ONE_DAY
    # A bill that began before the repair still has some of the loss.
    last_affected_bill = history.bill_numbers[history.flag_days(last_day=case.inspected_on)][-2]
    is_reference = case.is_measured & history.flag_days(last_day=last_day)
    is_reference &= history.bill_numbers > last_affected_bill
    if is_reference.sum() < SHORTEST_MONTH_DAYS:
        return _report_missing("after_repair", "readings_after_repair")
    return _build_seasonal_basis("after_repair", case, is_reference)


def _use_similar_customers(inputs: MethodInputs) -> _Basis:
    case = inputs.case
    if case.is_net_metered:
        return _report_missing("similar_customers", "generation")
    if case.peers is None or not case.peers.counts[inputs.is_billable].all():
        return _report_missing("similar_customers", "similar_customers")
    estimate = MethodEstimate(
        method="similar_customers",
        monthly_level=case.peer_level,
        seasonality="similar_customers",
        peer_count=min(case.peers.counts[inputs.is_billable].tolist(), default=None),
    )
    return estimate, case.peer_factors


def _use_contracted_power(inputs: MethodInputs) -> _Basis:
    power, hours = inputs.case.contracted_power_kw, inputs.settings.hours_per_day
    is_missing: dict[MissingInput, bool] = {
        "contracted_power_kw": power is None or power <= 0,
        "hours_per_day": hours is None,
        "generation": inputs.case.is_net_metered,
    }
    estimate = MethodEstimate(
        method="contracted_power",
        missing_inputs=[name for name in is_missing if is_missing[name]],
        contracted_power_kw=power,
        hours_per_day=hours,
    )
    return estimate, None


_METHOD_FUNCTIONS: dict[Method, Callable[[MethodInputs], _Basis]] = {
    "own_level": _use_own_level,
    "highest_months": _use_highest_months,
    "after_repair": _use_after_repair,
    "similar_customers": _use_similar_customers,
    "contracted_power": _use_contracted_power,
}
