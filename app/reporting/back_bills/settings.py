"""Storage of each utility's back-bill settings."""

from typing import get_args

from sqlalchemy import Connection, select
from sqlalchemy.dialects.postgresql import insert

from app.reporting.back_bills.tables import back_bill_settings
from models.back_billing.schemas import BackBillSettings
from models.core.types import Utility


def list_settings(connection: Connection) -> dict[Utility, BackBillSettings]:
    """Return the settings of every utility, which are the defaults where none are stored."""
    stored = {row.utility: row.settings for row in connection.execute(select(back_bill_settings))}
    return {utility: BackBillSettings(**stored.get(utility, {})) for utility in get_args(Utility)}


def set_settings(
    connection: Connection, utility: Utility, settings: BackBillSettings
) -> BackBillSettings:
    """Replace the utility's settings. Accepted back-bills keep those that they were made with."""
    values = {"settings": settings.model_dump()}
    statement = insert(back_bill_settings).values(utility=utility, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=["utility"], set_=values))
    return settings
