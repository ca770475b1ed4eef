"""Tokenization of column names."""

import re
import unicodedata


def tokenize_name(name: str, boundary_pattern: str, token_pattern: str) -> list[str]:
    """Return the lower-case ASCII tokens of `name` that match `token_pattern`.

    `boundary_pattern` matches the camel-case boundaries, before the text is lower-cased.
    """
    ascii_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.findall(token_pattern, re.sub(boundary_pattern, " ", ascii_name).lower())
