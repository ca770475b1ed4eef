"""Helpers for statements that address one row."""

from sqlalchemy import Connection, Executable, RowMapping

from app.core.errors import NotFoundError


def fetch_required_row(
    connection: Connection, statement: Executable, not_found_message: str
) -> RowMapping:
    """Execute `statement` and return its first row, or raise `NotFoundError` if there is none.

    An UPDATE or DELETE needs a RETURNING clause.
    """
    row = connection.execute(statement).mappings().first()
    if row is None:
        raise NotFoundError(not_found_message)
    return row
