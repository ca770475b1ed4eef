"""Prices by tariff: matching, storage and validation."""

import polars as pl
import pytest
from pydantic import ValidationError

from app.campaigns.prices.schemas import Prices

PRICES = {"price": 0.2, "visit_cost": 30}


@pytest.mark.parametrize(
    ("tariff_prices", "expected"),
    [({" Residência ": 0.5}, [0.5, 0.5, 0.2, 0.2]), ({}, [0.2] * 4)],
)
def test_number_and_expression_match_tariffs_in_any_letter_case(tariff_prices, expected):
    prices = Prices(**PRICES, tariff_prices=tariff_prices)
    tariffs = pl.Series("tariff", ["residência", "RESIDÊNCIA", "residencia", None])
    assert [prices.get_price(tariff) for tariff in tariffs] == expected
    expression = prices.build_price_expression(pl.col("tariff"))
    assert tariffs.to_frame().select(expression).to_series().to_list() == expected


@pytest.mark.parametrize("tariff_prices", [{"A": 0}, {"A": "nan"}, {" ": 1}, {"A": 1, "a ": 2}])
def test_invalid_tariff_prices_are_rejected(tariff_prices):
    with pytest.raises(ValidationError, match="tariff_prices"):
        Prices(**PRICES, tariff_prices=tariff_prices)


def test_tariff_prices_are_kept_unless_given_and_typos_are_reported(empty_app):
    customers = [
        {"customer_id": "1", "tariff": "T=1"},
        {"customer_id": "2", "tariff": "G1", "utility": "gas"},
    ]
    empty_app.import_records("customers", customers)
    arguments = ("prices", "set", "--tariff-price", "t=1=0.3", "--tariff-price", "G1=0.4")
    output = empty_app.invoke_command(*arguments, **PRICES).stdout
    assert "has the tariff 'G1'" in output
    assert "has the tariff 't=1'" not in output

    saved = empty_app.http.put("/v1/prices/electricity", json=PRICES | {"price": 0.25}).json()
    assert (saved["price"], saved["tariff_prices"]) == (0.25, {"t=1": 0.3, "G1": 0.4})
    assert saved["unknown_tariffs"] == ["G1"]
    for entry, expected in [("0.3", "TARIFF=PRICE"), ("A=0,3", "tariff_prices.A")]:
        error = empty_app.run_failing_command("prices", "set", **PRICES, tariff_price=entry)
        assert expected in error
    empty_app.run_command("prices", "set", **PRICES, no_tariff_prices=True)
    assert empty_app.http.get("/v1/prices").json()["electricity"]["tariff_prices"] == {}
