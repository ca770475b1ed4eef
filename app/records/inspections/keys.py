"""The key of an inspection: its `inspection_id`, else its natural key.

The natural key is the customer, the utility, the day and whether there was access. So a failed
attempt and a later inspection on the same day are two records.
"""

from collections.abc import Sequence
from contextlib import suppress
from uuid import UUID

import polars as pl
from sqlalchemy import ColumnElement, FromClause, Uuid, and_, func, select

from app.db.dataframes import build_array_parameter

# Null where a row of an update gives no outcome.
NO_ACCESS = pl.col("outcome") == "no_access"
KEY = pl.coalesce(
    "id " + pl.col("inspection_id"),
    pl.format("{} {} {} {}", "customer_no", "utility", "inspected_on", NO_ACCESS.fill_null(False)),
).alias("key")


def build_natural_key_match(
    left: FromClause, right: FromClause, utility: str | None = None
) -> ColumnElement[bool]:
    """Build the SQL condition for equal natural keys. `utility` overrides that of `right`."""
    return and_(
        left.c.customer_no == right.c.customer_no,
        left.c.utility == (utility or right.c.utility),
        left.c.inspected_on == right.c.inspected_on,
        (left.c.outcome == "no_access") == (right.c.outcome == "no_access"),
    )


def match_keys(source: FromClause, keys: Sequence[str | UUID]) -> ColumnElement[bool]:
    """Build the SQL condition for request keys: a string is an `inspection_id` or an `id`."""
    inspection_ids = [key for key in keys if isinstance(key, str)]
    ids = [uuid for uuid in map(parse_uuid, keys) if uuid]
    return source.c.inspection_id.in_(inspection_ids) | source.c.id.in_(ids)


def parse_uuid(key: str | UUID) -> UUID | None:
    """Return `key` as a UUID, or None if it is not one."""
    with suppress(ValueError):
        return UUID(str(key))
    return None


def match_ids(source: FromClause, ids: pl.Series) -> ColumnElement[bool]:
    """Build the SQL condition that the `id` of `source` is one of `ids`, which are UUID strings."""
    return source.c.id.in_(select(func.unnest(build_array_parameter(ids)).cast(Uuid)))
