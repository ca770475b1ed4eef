"""The back-bill of one case: its onset, its period, and each method's estimate."""

from datetime import date

import numpy as np

from models.back_billing.case import ONE_DAY, Case
from models.back_billing.history import add_months
from models.back_billing.methods import MethodInputs, estimate_by_method
from models.back_billing.onset import detect_onset
from models.back_billing.schemas import (
    METHODS,
    BackBillSettings,
    Calculation,
    Exclusion,
    Limit,
    Method,
    Onset,
    StartCause,
)
from models.core.arrays import BoolArray


def calculate_back_bill(
    case: Case,
    settings: BackBillSettings,
    method: Method | None = None,
    stated_onset: date | None = None,
) -> Calculation:
    """Calculate the back-bill by `method`, or by that of `settings`, and by each of the others.

    `stated_onset` precedes the inspection, and replaces the detected onset.
    """
    history, end_date = case.history, case.inspected_on - ONE_DAY
    onset = Onset(status="stated", started_on=stated_onset) if stated_onset else _find_onset(case)
    cap = Limit(cause="max_months", first_day=add_months(case.inspected_on, -settings.max_months))
    limits = sorted([*case.limits, cap], key=lambda limit: limit.first_day, reverse=True)

    loss_start = onset.started_on
    start_cause: StartCause | None = "onset" if loss_start else None
    if not loss_start and settings.months_without_onset:
        loss_start = add_months(case.inspected_on, -settings.months_without_onset)
        start_cause = "months_without_onset"
    start_date = loss_start
    if loss_start and limits[0].first_day > loss_start:
        start_date, start_cause = limits[0].first_day, limits[0].cause

    is_in_period = history.flag_days(start_date or date.max, end_date)
    is_billable, exclusions = _exclude_days(case, is_in_period, is_stated=bool(stated_onset))
    inputs = MethodInputs(case, settings, loss_start, is_billable)
    method = method or settings.method
    chosen, *others = (
        estimate_by_method(name, inputs) for name in dict.fromkeys((method, *METHODS))
    )
    is_holder = history.flag_days(case.get_limit("holder_start"), case.comparable_until)
    return Calculation(
        method=method,
        unbilled_energy=chosen.unbilled_energy,
        amount=chosen.amount,
        missing_inputs=chosen.missing_inputs,
        months=chosen.months,
        start_date=start_date,
        end_date=end_date,
        start_cause=start_cause,
        onset=onset,
        limits=limits,
        exclusions=exclusions,
        price=case.price,
        settings=settings,
        estimates=[chosen, *others],
        history=history.list_months(is_holder & ~case.excluded_days["unread"]),
    )


def _find_onset(case: Case) -> Onset:
    """Search since the last earlier inspection first, since an older fall may be another's."""
    history = case.history
    is_evidence = case.is_measured & history.flag_days(last_day=case.inspected_on - ONE_DAY)
    inspection_limit = case.get_limit("earlier_loss", "clean_inspection", "vacant_inspection")
    for first_day in dict.fromkeys((inspection_limit, date.min)):
        onset = detect_onset(history, case.peer_factors, is_evidence & history.flag_days(first_day))
        if onset.started_on:
            break
    return onset


def _exclude_days(
    case: Case, is_in_period: BoolArray, *, is_stated: bool
) -> tuple[BoolArray, list[Exclusion]]:
    """Return the flags of the billable days, and the runs of the period's other days."""
    excluded_days = dict(case.excluded_days)
    if is_stated:
        # A loss found on a supply that was still off is an illegal reconnection, which no bill
        # will cover. The readings cannot date it, so only a stated onset makes it billable.
        for exclusion in case.exclusions:
            is_open = exclusion.first_day < case.inspected_on <= exclusion.last_day
            if exclusion.cause == "no_supply" and is_open:
                is_reconnected = case.history.flag_days(exclusion.first_day)
                excluded_days["no_supply"] = excluded_days["no_supply"] & ~is_reconnected
                excluded_days["unread"] = excluded_days["unread"] & ~is_reconnected
    is_billable = is_in_period.copy()
    exclusions = []
    for cause, is_excluded in excluded_days.items():
        edges = np.flatnonzero(np.diff(is_billable & is_excluded, prepend=False, append=False))
        for first, stop in edges.reshape(-1, 2):
            first_day, last_day = case.history.days[[first, stop - 1]].tolist()
            exclusions.append(Exclusion(cause=cause, first_day=first_day, last_day=last_day))
        is_billable &= ~is_excluded
    return is_billable, sorted(exclusions, key=lambda exclusion: exclusion.first_day)
