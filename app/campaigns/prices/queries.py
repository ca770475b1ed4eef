"""The prices that apply to inspections, as SQL."""

from typing import Any

from sqlalchemy import CTE, ColumnElement, Double, Text, case, func, literal, select, union_all
from sqlalchemy.dialects.postgresql import JSONB

from app.campaigns.prices.schemas import Prices
from app.campaigns.prices.tables import prices
from app.campaigns.tables import campaigns

# The `campaign_id` of a utility's current prices.
NO_CAMPAIGN_ID = 0
# Under the C locale, Postgres's `lower` changes only ASCII. These are Latin, Greek and Cyrillic.
_UPPERCASE_LETTERS = "".join(
    letter
    for letter in map(chr, (*range(0xC0, 0x180), *range(0x386, 0x3AC), *range(0x400, 0x430)))
    if letter.isupper() and len(letter.lower()) == 1
)
_LOWERCASE_LETTERS = "".join(map(str.lower, _UPPERCASE_LETTERS))


def build_price_lists() -> CTE:
    """Build a CTE with `campaign_id`, `utility` and the fields of `Prices`.

    It has a row per campaign, and one per utility with `NO_CAMPAIGN_ID`. A campaign that stored no
    prices has the utility's current ones, or nulls. `tariff_prices` has lowercase keys, and is null
    if it is empty.
    """
    stored = campaigns.c.prices.cast(JSONB)
    # Without an alias, the row would be confused with the column `campaigns.prices`.
    current_prices = prices.alias("current_prices")
    current = func.to_jsonb(current_prices.table_valued())
    documents = union_all(
        select(
            campaigns.c.id.label("campaign_id"),
            campaigns.c.utility,
            func.coalesce(stored, current, type_=JSONB).label("document"),
        ).outerjoin(current_prices, current_prices.c.utility == campaigns.c.utility),
        select(literal(NO_CAMPAIGN_ID), current_prices.c.utility, current),
    ).subquery()
    document = documents.c.document
    names = [name for name in Prices.model_fields if name != "tariff_prices"]
    entries = func.jsonb_each(document["tariff_prices"]).table_valued("key", "value")
    tariff_prices = select(func.jsonb_object_agg(build_lowercase(entries.c.key), entries.c.value))
    query = select(
        *documents.c["campaign_id", "utility"],
        *(document[name].astext.cast(Double).label(name) for name in names),
        tariff_prices.scalar_subquery().label("tariff_prices"),
    )
    # Otherwise the JSON would be parsed for each inspection.
    return query.cte().prefix_with("MATERIALIZED")


def build_unit_price(price_lists: CTE, tariff: ColumnElement[Any]) -> ColumnElement[float]:
    """Build the equivalent of `Prices.get_price` for a row of `build_price_lists`."""
    tariff_prices = price_lists.c.tariff_prices
    own_price = tariff_prices.op("->>")(build_lowercase(tariff)).cast(Double)
    return func.coalesce(case((tariff_prices.is_not(None), own_price)), price_lists.c.price)


def build_lowercase(text: ColumnElement[Any]) -> ColumnElement[str]:
    """Build the lowercase form of `text`, also under the C locale."""
    translated = func.translate(text, _UPPERCASE_LETTERS, _LOWERCASE_LETTERS)
    # `translate` costs about 10 µs a value.
    is_ascii = func.octet_length(text) == func.length(text)
    return func.lower(case((is_ascii, text), else_=translated), type_=Text)
