"""Escaping CSV text that a spreadsheet would run as a formula, or an import would read as null.

An export prefixes such text with an apostrophe, and an import removes it.
"""

import polars as pl

# What other programs write for a null value.
NULL_TOKENS = ["NULL", "null", "\\N", "#N/A", "N/A", "n/a", "NaN", "nan"]
_UNSAFE_PATTERN = rf"'*(?:[=+\-@\t\r]|(?:{'|'.join(map(pl.escape_regex, NULL_TOKENS))})$)"
_NUMBER_PATTERN = r"^[+-]?[\d.]+$"

# A spreadsheet with another list separator splits within a cell, and then ignores its quotes.
_SEPARATOR_PATTERN = r"[;\t\r\n]"
_FORMULA_PATTERN = r"""['"]*[=+\-@]"""


def escape_csv_text(text: pl.Expr) -> pl.Expr:
    """Insert an apostrophe before a null token, and before a formula anywhere a cell may start."""
    is_unsafe = text.str.contains(f"^{_UNSAFE_PATTERN}") & ~text.str.contains(_NUMBER_PATTERN)
    text = text.str.replace_all(f"({_SEPARATOR_PATTERN})({_FORMULA_PATTERN})", "${1}'${2}")
    return pl.when(is_unsafe).then("'" + text).otherwise(text).name.keep()


def unescape_csv_text(text: pl.Series) -> pl.Series:
    """Remove the apostrophes that `escape_csv_text` inserts."""
    if not text.str.contains("'", literal=True).any():
        return text
    text = text.str.replace_all(f"({_SEPARATOR_PATTERN})'({_FORMULA_PATTERN})", "${1}${2}")
    return text.str.replace(f"^'({_UNSAFE_PATTERN})", "$1")
