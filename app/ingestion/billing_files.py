"""The check that keeps a billing system's amounts from being stored as custom columns."""

from collections.abc import Sequence

from sqlalchemy import Connection

from app.ingestion.mappings.synonyms import match_standard_columns
from app.ingestion.parsing.schema_inference import MissingColumnError
from app.records.common.attributes import get_attribute_types
from app.records.common.columns import normalize_column_name
from app.records.inspections.schemas import AMOUNT_COLUMNS
from models.i18n.translation import gettext


def check_amount_headers(connection: Connection, headers: Sequence[str]) -> None:
    """Raise `MissingColumnError` if a new custom column is a synonym of an absent amount column.

    Inspectors would see such a column, and no result would count it.
    """
    names = set(map(normalize_column_name, headers))
    stored_names = set(map(normalize_column_name, get_attribute_types(connection, "inspections")))
    for header in headers:
        for column in match_standard_columns(header):
            is_absent = column in AMOUNT_COLUMNS and normalize_column_name(column) not in names
            if is_absent and normalize_column_name(header) not in stored_names:
                raise MissingColumnError(
                    gettext(
                        "Nothing was stored: column {header} looks like {column}. Import it as "
                        "that column, or leave it out.",
                        header=header,
                        column=column,
                    ),
                    headers=list(headers),
                )
