"""Inserting a few dozen rows in one statement, where COPY would cost more than it saves.

This is separate from `dataframes` so that writing an audit entry does not import polars.
"""

from collections.abc import Iterable

from sqlalchemy import Table, bindparam, column, func, select
from sqlalchemy.dialects.postgresql import JSON, Insert, insert


def build_insert_statement(table: Table, column_names: Iterable[str]) -> Insert:
    """Build an INSERT that takes the parameter `rows`: a list of dicts keyed by `column_names`."""
    columns = [column(name, table.c[name].type) for name in column_names]
    recordset = func.json_to_recordset(bindparam("rows", type_=JSON)).table_valued(*columns)
    typed_rows = recordset.render_derived(with_types=True)
    return insert(table).from_select(typed_rows.c.keys(), select(typed_rows))
