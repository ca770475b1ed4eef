"""Removal of the currency from the cells of a money column."""

from functools import cache

import polars as pl

from app.core.settings import get_configured_currency

# A sign with an optional prefix (R$, US$), or the letters of Peru, Bolivia, Paraguay and Guatemala.
_SIGN_PATTERN = r"[A-Z]{0,3} ?\p{Sc}|S/\.?|Bs\.?|Gs\.?|Q"


def strip_currency(text: pl.Series) -> pl.Series:
    """Remove one currency sign or ISO code before or after each number: `-R$ 5` becomes `-5`.

    The code of a currency other than the configured one stays, so that the cell is no number.
    """
    currency = _build_currency_pattern(get_configured_currency())
    stripped = text.str.replace(rf"^([-\u2212(]?)\s*(?:{currency})\s*([-\u2212(]?\d)", "${1}${2}")
    return stripped.str.replace(rf"(\d)\s*(?:{currency})(\)?)$", "${1}${2}")


@cache
def _build_currency_pattern(currency: str | None) -> str:
    from babel.numbers import list_currencies

    return "|".join([*([currency] if currency else sorted(list_currencies())), _SIGN_PATTERN])
