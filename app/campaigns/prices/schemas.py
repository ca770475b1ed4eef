"""The schema of a utility's prices."""

from typing import Annotated, Any

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, field_validator

from models.i18n.translation import gettext

MAX_TARIFF_COUNT = 1000
UnitPrice = Annotated[float, Field(gt=0, le=1e9)]


class Prices(BaseModel):
    """The price of energy and the cost of an inspection, in one currency."""

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        json_schema_extra={"examples": [{"price": 0.22, "collection_rate": 0.6, "visit_cost": 45}]},
    )

    price: UnitPrice = Field(description="The price of one unit, such as a kWh.")
    collection_rate: float = Field(
        1, gt=0, le=1, description="The fraction of the rebilled amount that is paid."
    )
    visit_cost: float = Field(ge=0, le=1e9)
    tariff_prices: dict[str, UnitPrice] = Field(
        {},
        max_length=MAX_TARIFF_COUNT,
        description="The price of one unit by tariff, in any letter case. Others have `price`.",
    )

    @field_validator("tariff_prices")
    @classmethod
    def _validate_tariff_names(cls, tariff_prices: dict[str, float]) -> dict[str, float]:
        keys = set()
        for name in tariff_prices:
            if not (key := name.strip().lower()):
                raise ValueError(gettext("a tariff's name is empty"))
            if key in keys:
                raise ValueError(gettext("the tariff {name!r} is given twice", name=name))
            keys.add(key)
        return {name.strip(): price for name, price in tariff_prices.items()}

    def get_price(self, tariff: str | None) -> float:
        """Return the price of one unit for `tariff`, or `price` if it has none of its own."""
        return self._index_tariff_prices().get((tariff or "").lower(), self.price)

    def build_price_expression(self, tariff: pl.Expr) -> pl.Expr:
        """Build `get_price` as an expression with one value per row of the text column `tariff`."""
        names = tariff.cast(pl.String).str.to_lowercase()
        return names.replace_strict(
            self._index_tariff_prices(), default=self.price, return_dtype=pl.Float64
        )

    def compute_net_value(self, recovery: Any, unit_price: Any) -> Any:
        """Return the expected revenue of one lead, less the cost of its inspection.

        `recovery` is its energy and `unit_price` its tariff's price, as numbers or expressions.
        """
        return recovery * unit_price * self.collection_rate - self.visit_cost

    def _index_tariff_prices(self) -> dict[str, float]:
        return {name.lower(): price for name, price in self.tariff_prices.items()}


class SavedPrices(Prices):
    """A utility's prices as they were just stored."""

    unknown_tariffs: list[str] = Field(
        description="The names in `tariff_prices` that no customer has. They are probably typos."
    )
