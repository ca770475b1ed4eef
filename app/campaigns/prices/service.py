"""Storage of each utility's prices, and the tariffs that they may name."""

from sqlalchemy import Connection, select
from sqlalchemy.dialects.postgresql import insert

from app.campaigns.prices.schemas import Prices, SavedPrices
from app.campaigns.prices.tables import prices
from app.records.customers.service import match_utility
from app.records.customers.tables import customers
from models.core.types import Utility


def set_prices(connection: Connection, utility: Utility, new_prices: Prices) -> SavedPrices:
    """Store the utility's prices. If `tariff_prices` is not given, the stored ones stay.

    Existing campaigns keep the prices they were created with.
    """
    values = dict(new_prices)
    if "tariff_prices" not in new_prices.model_fields_set:
        del values["tariff_prices"]
    statement = insert(prices).values(utility=utility, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=["utility"], set_=values))
    stored = list_prices(connection)[utility]
    return SavedPrices(
        **dict(stored), unknown_tariffs=find_unknown_tariffs(connection, utility, stored)
    )


def list_prices(connection: Connection) -> dict[Utility, Prices]:
    """Return the stored prices by utility."""
    rows = [dict(row) for row in connection.execute(select(prices).order_by("utility")).mappings()]
    return {row.pop("utility"): Prices(**row) for row in rows}


def list_tariffs(connection: Connection, utility: Utility) -> dict[str, str]:
    """Return a spelling of each tariff in the utility's customer records, by its lowercase form."""
    tariff = customers.c.tariff
    query = select(tariff).where(tariff.is_not(None), match_utility(utility)).distinct()
    return {name.lower(): name for name in sorted(connection.scalars(query), reverse=True)}


def find_unknown_tariffs(
    connection: Connection, utility: Utility, utility_prices: Prices
) -> list[str]:
    """Return the names in `tariff_prices` that no customer record has, which may be typos."""
    if not utility_prices.tariff_prices:
        return []
    tariffs = list_tariffs(connection, utility)
    return sorted(name for name in utility_prices.tariff_prices if name.lower() not in tariffs)
