"""The `prices` commands."""

from collections.abc import Sequence
from typing import Annotated, Any

from typer import Option

from app.campaigns.prices import service
from app.campaigns.prices.schemas import Prices
from app.cli import options
from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.cli.formatting import format_table, join_lines
from app.core.errors import InvalidInputError


def set_prices(
    price: Annotated[float, Option(help="The price of one unit, such as a kWh.")],
    visit_cost: Annotated[float, Option(help="The cost of one inspection.")],
    collection_rate: Annotated[
        float, Option(help="The fraction of rebilled amounts that is paid.")
    ] = Prices.model_fields["collection_rate"].default,
    tariff_prices: Annotated[
        list[str] | None,
        Option(
            "--tariff-price",
            metavar="TARIFF=PRICE",
            help="A tariff's own price. Repeatable. Together they replace the stored ones.",
        ),
    ] = None,
    clears_tariff_prices: Annotated[
        bool, Option("--no-tariff-prices", help="Remove the stored prices by tariff.")
    ] = False,
    utility: options.UtilityName = "electricity",
) -> CommandResult:
    """Set prices, which give later campaigns a net value, a profit curve and sizing by budget."""
    if tariff_prices and clears_tariff_prices:
        raise InvalidInputError("Give --tariff-price or --no-tariff-prices, not both.")
    values: dict[str, Any] = {}
    if tariff_prices or clears_tariff_prices:
        values["tariff_prices"] = _parse_tariff_prices(tariff_prices or [])
    prices = Prices(price=price, visit_cost=visit_cost, collection_rate=collection_rate, **values)
    with open_command_transaction() as connection:
        saved = service.set_prices(connection, utility, prices)
    text = join_lines(
        f"Prices for {utility} are set.",
        f"By tariff: {_format_tariff_prices(saved)}." if saved.tariff_prices else None,
        *(
            f"No {utility} customer has the tariff {name!r}. Check its spelling."
            for name in saved.unknown_tariffs
        ),
    )
    return CommandResult(saved, text)


def list_prices() -> CommandResult:
    """List each utility's prices."""
    with open_command_transaction() as connection:
        prices_by_utility = service.list_prices(connection)
    rows = [
        {"utility": utility, **dict(prices), "tariff_prices": _format_tariff_prices(prices)}
        for utility, prices in prices_by_utility.items()
    ]
    return CommandResult(prices_by_utility, format_table(rows, ["utility", *Prices.model_fields]))


def _parse_tariff_prices(entries: Sequence[str]) -> dict[str, str]:
    """Split each `TARIFF=PRICE` of `entries`. `Prices` validates the parts."""
    prices = {}
    for entry in entries:
        name, separator, price = entry.rpartition("=")
        if not separator:
            raise InvalidInputError(f"--tariff-price {entry!r} is not of the form TARIFF=PRICE.")
        if name in prices:
            raise InvalidInputError(f"--tariff-price gives the tariff {name!r} twice.")
        prices[name] = price
    return prices


def _format_tariff_prices(prices: Prices) -> str:
    return ", ".join(f"{name}={price:.12g}" for name, price in sorted(prices.tariff_prices.items()))
