"""Loading the records of a confirmed loss as a `Case`."""

from collections.abc import Iterable
from datetime import date

import numpy as np
import polars as pl
from sqlalchemy import select

from app.campaigns.prices.service import list_prices
from app.db.dataframes import read_frame
from app.db.pagination import RowDict
from app.modeling.features.inputs import fetch_feature_inputs
from app.modeling.features.population_stats import load_peer_aggregates
from app.records.inspections.tables import IS_NOT_PRESUMED, inspections
from app.records.readings.partitions import CustomerPartition
from app.records.snapshot import CustomerSnapshot
from app.reporting.back_bills.schemas import InspectionCalculation
from models.back_billing import records as case_records
from models.back_billing.case import ONE_DAY, Case, get_history_range
from models.back_billing.history import DailyHistory, build_daily_history
from models.back_billing.peers import PeerCurve, build_peer_curve, list_aggregate_months
from models.back_billing.schemas import BackBillSettings, Exclusion, Limit, LimitCause
from models.core.schemas import ENTITY_SCHEMA
from models.core.types import ignore_progress
from models.point_in_time.customers import join_records_as_of
from models.point_in_time.periods import build_periods
from models.point_in_time.reading_history import END_OF_TIME


def load_case(
    snapshot: CustomerSnapshot,
    inspection: RowDict,
    customer_no: int,
    settings: BackBillSettings,
    stated_onset: date | None,
    other_back_bills: Iterable[InspectionCalculation],
) -> tuple[Case, str | None]:
    """Return the case of `inspection` from every stored record, and its tariff on that day.

    `other_back_bills` are those in force for the customer's other losses of the same utility.
    """
    inspected_on: date = inspection["inspected_on"]
    partition = CustomerPartition.from_customer_nos(pl.Series([customer_no], dtype=pl.Int32))
    inputs = fetch_feature_inputs(snapshot, partition).decode()
    # The record on the day of the inspection, and the current one, which may correct it.
    dates = [inspected_on + ONE_DAY, max(snapshot.get_cutoff(inspected_on), inspected_on + ONE_DAY)]
    entities = pl.DataFrame({"customer_no": customer_no, "as_of": dates}, ENTITY_SCHEMA)
    records = join_records_as_of(entities, inputs.versions)
    record = records.row(0, named=True)

    periods = build_periods(inputs.history, np.array([customer_no]), np.array([END_OF_TIME]))
    first_month, last_month = get_history_range(inspected_on, settings, stated_onset)
    is_estimate = inputs.history.rows.estimated[periods.row] == 1
    history = build_daily_history(periods, is_estimate, first_month, last_month)

    others = _fetch_other_inspections(snapshot, inspection, customer_no)
    limits = case_records.list_inspection_limits(others, inspected_on)
    later_days = [
        *others.filter(pl.col("inspected_on") > inspected_on, outcome="ntl")["inspected_on"]
    ]
    changes: dict[LimitCause, list[date]] = {
        "holder_start": case_records.list_holder_starts(records, inputs.events)
    }
    is_electricity = snapshot.utility == "electricity"
    if is_electricity:
        start = case_records.find_net_metering_start(periods, inputs.history, last_month)
        changes["net_metering"] = [start] if start else []
    for cause, days in changes.items():
        later_days += [day for day in days if day > inspected_on]
        if earlier_days := [day for day in days if day <= inspected_on]:
            limits.append(Limit(cause=cause, first_day=max(earlier_days)))

    exclusions = case_records.list_supply_gaps(records, inputs.versions, inputs.events)
    exclusions += [
        Exclusion(cause="other_back_bill", first_day=other.start_date, last_day=other.end_date)
        for other in other_back_bills
        if other.start_date
    ]
    prices = list_prices(snapshot.connection).get(snapshot.utility)
    case = Case(
        inspected_on,
        history,
        _load_peer_curve(snapshot, history, record),
        limits,
        exclusions,
        min(later_days) - ONE_DAY if later_days else date.max,
        record["contracted_power_kw"] if is_electricity else None,
        prices.get_price(record["tariff"]) if prices else None,
    )
    return case, record["tariff"]


def _fetch_other_inspections(
    snapshot: CustomerSnapshot, inspection: RowDict, customer_no: int
) -> pl.DataFrame:
    query = (
        select(*inspections.c["inspected_on", "outcome", "recovered"])
        .filter_by(customer_no=customer_no, utility=snapshot.utility)
        .where(inspections.c.id != inspection["id"], IS_NOT_PRESUMED)
    )
    return read_frame(snapshot.connection, query)


def _load_peer_curve(
    snapshot: CustomerSnapshot, history: DailyHistory, record: RowDict
) -> PeerCurve | None:
    months = list_aggregate_months(history)
    with snapshot.suspend_scope() as unscoped:
        frames = load_peer_aggregates(unscoped, months, ignore_progress)
    aggregates = dict(zip(months, frames, strict=True))
    return build_peer_curve(aggregates, history, record["region"], record["tariff"])
