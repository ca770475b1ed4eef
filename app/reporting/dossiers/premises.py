"""The holder, the supply and the meter of a case, as they were on the day of the visit."""

from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl
from sqlalchemy import Connection, select

from app.campaigns.fieldwork.sites import join_meter_ids, load_meters
from app.db.dataframes import read_frame
from app.db.pagination import RowDict
from app.records.customers.service import match_utility
from app.records.customers.tables import customers
from app.records.derived.customer_versions import VERSIONING_COLUMNS
from app.records.events.tables import events
from models.core.schemas import ENTITY_SCHEMA
from models.core.types import Utility
from models.point_in_time.customers import join_records_as_of

_RECORD_COLUMNS = (
    *("name", "address", "tariff", "contracted_power_kw", "contract_start"),
    *("meter_type", "meter_installed_on"),
)


@dataclass(frozen=True)
class Premises:
    """The only values of a customer's record that reach a dossier."""

    name: str | None
    address: str | None
    tariff: str | None
    contracted_power_kw: float | None
    meter_type: str | None
    meter_installed_on: date | None
    # The meters of the last readings up to the visit, separated by commas.
    meter_ids: str | None


def load_premises(
    connection: Connection, customer_no: int, utility: Utility, inspected_on: date
) -> Premises:
    """Load the premises as they were on `inspected_on`."""
    query = select(*customers.c[*VERSIONING_COLUMNS, *_RECORD_COLUMNS]).where(
        customers.c.customer_no == customer_no, match_utility(utility)
    )
    cutoffs = [inspected_on + timedelta(1), date.max]
    entities = pl.DataFrame({"customer_no": customer_no, "as_of": cutoffs}, ENTITY_SCHEMA)
    on_visit, current = join_records_as_of(entities, read_frame(connection, query)).to_dicts()
    change_query = select(events.c.occurred_on).filter_by(
        customer_no=customer_no, utility=utility, event="holder_change"
    )
    change_days = list(connection.scalars(change_query))
    meters = load_meters(connection, utility, [customer_no], inspected_on)[customer_no]
    return Premises(
        name=select_holder_name(on_visit, current, change_days, inspected_on),
        address=on_visit["address"],
        tariff=on_visit["tariff"],
        contracted_power_kw=on_visit["contracted_power_kw"] if utility == "electricity" else None,
        meter_type=on_visit["meter_type"],
        meter_installed_on=on_visit["meter_installed_on"],
        meter_ids=join_meter_ids(meters),
    )


def select_holder_name(
    on_visit: RowDict, current: RowDict, change_days: list[date], inspected_on: date
) -> str | None:
    """Return the name of the holder on `inspected_on`, or None if it may be another holder's.

    A change without `valid_from` is dated by its receipt, so the record of the visit's day may
    still name the previous holder.

    Args:
        on_visit: The `name` and `contract_start` that were in force on `inspected_on`.
        current: Those in force now.
        change_days: The days of the `holder_change` events.
    """
    old_name: str | None = on_visit["name"]
    new_name: str | None = current["name"]
    starts = {*change_days, current["contract_start"]} - {None}
    has_later_holder = any(day > inspected_on for day in starts)
    if old_name == new_name:
        return None if has_later_holder else new_name
    recorded_start = on_visit["contract_start"] or date.min
    # Whether a holder started before the visit, without the record of that day showing it.
    if not any(recorded_start < day <= inspected_on for day in starts):
        return old_name
    has_new_contract = (current["contract_start"] or date.min) > recorded_start
    return new_name if has_new_contract and not has_later_holder else None
