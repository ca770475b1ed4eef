"""Listing and exporting readings, and their record type."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import lru_cache, partial
from typing import get_args

import numpy as np
import polars as pl
from sqlalchemy import Connection

from app.core.clock import get_today
from app.core.concurrency import run_tasks_ordered
from app.core.frames import gather_rows, keep_columns, list_non_null_columns
from app.db.pagination import Page, RowDict, decode_cursor, encode_cursor
from app.records.common import attributes
from app.records.common.corrections import KNOWN_ON
from app.records.common.customer_keys import (
    fetch_customer_keys,
    fetch_customer_keys_between,
)
from app.records.common.record_type import Check, RecordType, build_future_date_check
from app.records.readings import segment_writes, segments
from app.records.readings.deduplication import KEY, SERIES_DAY
from app.records.readings.partitions import CustomerPartition, iter_partitions
from app.records.readings.schemas import MAX_ABSOLUTE_VALUE, Reading, ReadingFilter
from app.records.readings.storage import complete_rows, store_rows
from app.records.readings.utility_check import check_displaced_fraction
from app.records.readings.versions import (
    STORED_READING_SCHEMA,
    fetch_current_rows,
    fetch_versions_since,
)
from models.core.types import MAX_READING_ENERGY, Utility
from models.i18n.lazy import lazy_gettext

# The number of customers that a page first reads, and its factor for each further read.
FIRST_PAGE_CUSTOMER_COUNT = 32
PAGE_GROWTH_FACTOR = 8
# The sort order of the list, with the Python types of its cursor. `_position` breaks ties.
_SORT_KEY = {
    "customer_no": int,
    "utility": str,
    "period_end": date,
    "meter_id": str,
    "register": str,
}
# The first three keys as one integer, which is usually unique.
_POSITION = (
    pl.col("customer_no").cast(pl.Int64) * 2**31
    + pl.col("utility").cast(pl.Enum(sorted(get_args(Utility)))).to_physical().cast(pl.Int64)
    * 2**23
    + pl.col("period_end").cast(pl.Int64)
)
_CURSOR_KEY = {**_SORT_KEY, "_position": int}


def list_readings(connection: Connection, filters: ReadingFilter) -> Page[RowDict]:
    """List the readings in force that match `filters`, by customer, utility and `period_end`."""
    customer_nos = None
    if filters.customer_id is not None:
        customer_keys = fetch_customer_keys(connection, pl.Series([filters.customer_id]))
        customer_nos = customer_keys["customer_no"]
    keys = [
        pl.col(name).fill_null("") if key_type is str else pl.col(name)
        for name, key_type in _CURSOR_KEY.items()
    ]
    predicate = pl.col("period_end").is_between(
        filters.since or date.min, filters.until or date.max
    )
    first_customer_no = 0
    if filters.cursor:
        cursor_values = decode_cursor(filters.cursor, *_CURSOR_KEY.values())
        first_customer_no = cursor_values[0]
        predicate &= _is_after_cursor(keys, cursor_values)
    matches = pl.DataFrame(schema=STORED_READING_SCHEMA)
    partitions = iter_partitions(connection, customer_nos)
    if customer_nos is None:
        partitions = _split_partitions(partitions, first_customer_no)
    for partition in partitions:
        rows = _sort_rows(*_fetch_rows(connection, partition, filters.utility, history=False))
        rows = rows.with_columns(_position=pl.int_range(pl.len()).over(*_SORT_KEY))
        rows = rows.filter(predicate).head(filters.limit + 1)
        matches = pl.concat([matches, rows], how="diagonal")
        if matches.height > filters.limit:
            break
    page = matches.head(filters.limit)
    cursor = encode_cursor(page.select(keys).row(-1)) if matches.height > filters.limit else None
    attribute_types = attributes.get_attribute_types(connection, "readings")
    items = attributes.format_frame(page, READINGS.dtypes, attribute_types).to_dicts()
    return Page(items=items, next_cursor=cursor)


def _split_partitions(
    partitions: Iterable[CustomerPartition], first_customer_no: int
) -> Iterator[CustomerPartition]:
    """Yield the customers from `first_customer_no` on, in parts that grow to whole `partitions`.

    The first part usually fills a page, and a selective filter needs only a few more parts.
    """
    customer_count = FIRST_PAGE_CUSTOMER_COUNT
    for partition in partitions:
        first = max(partition.first, first_customer_no)
        while first <= partition.last:
            last = min(first + customer_count - 1, partition.last)
            customer_nos = pl.int_range(first, last + 1, dtype=pl.Int32, eager=True)
            is_whole = (first, last) == (partition.first, partition.last)
            yield partition if is_whole else CustomerPartition(first, last, customer_nos)
            first = last + 1
            customer_count = min(customer_count * PAGE_GROWTH_FACTOR, 2**31)


def _is_after_cursor(keys: Sequence[pl.Expr], cursor_values: Sequence[object]) -> pl.Expr:
    """Build the lexicographic comparison `keys > cursor_values`."""
    is_after = pl.lit(False)
    for key, value in reversed(list(zip(keys, cursor_values, strict=True))):
        is_after = (key > pl.lit(value)) | ((key == pl.lit(value)) & is_after)
    return is_after


def fetch_latest_days(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """Fetch the latest version of each one-day reading that `rows` may extend.

    `rows` needs `customer_no`, `utility` and `period_end`. The result has `STORED_READING_SCHEMA`,
    and covers their customers from their earliest date on.
    """
    frames = [pl.DataFrame(schema=STORED_READING_SCHEMA)]
    for (utility,), utility_rows in rows.group_by("utility"):
        first_day = utility_rows.select(pl.min("period_end")).item()
        stored = fetch_versions_since(
            connection,
            CustomerPartition.from_customer_nos(utility_rows["customer_no"]),
            utility,
            first_day,
        )
        frames.append(stored.filter(pl.col("period_start") == pl.col("period_end")))
    versions = pl.concat(frames, how="diagonal").sort(KNOWN_ON, "import_id")
    return versions.unique(SERIES_DAY, keep="last")


def _export_readings(connection: Connection, history: bool) -> Iterator[pl.DataFrame]:
    # A partition is sorted while the next one is fetched.
    return run_tasks_ordered(
        partial(_sort_rows, *_fetch_rows(connection, partition, None, history=history))
        for partition in iter_partitions(connection)
    )


def _fetch_rows(
    connection: Connection, partition: CustomerPartition, utility: Utility | None, *, history: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Fetch `STORED_READING_SCHEMA`, for `utility` or for all utilities, and the customer keys."""
    fetch_rows = fetch_versions_since if history else fetch_current_rows
    frames = [pl.DataFrame(schema=STORED_READING_SCHEMA)]
    for name in [utility] if utility else segments.list_utilities(connection, partition):
        frames.append(fetch_rows(connection, partition, name))
    customer_keys = fetch_customer_keys_between(connection, partition.first, partition.last)
    return pl.concat(frames, how="diagonal"), customer_keys


def _sort_rows(rows: pl.DataFrame, customer_keys: pl.DataFrame) -> pl.DataFrame:
    """Sort the result of `_fetch_rows` by `_SORT_KEY` and by version, and add `customer_id`."""
    # The null columns are restored last, so that they are neither compared nor copied.
    no_rows = rows.clear()
    rows = keep_columns(rows, [*_POSITION.meta.root_names(), *list_non_null_columns(rows)])
    positions = rows.select(_POSITION).to_series().to_numpy()
    # The rows are in a few sorted runs, which a stable sort merges in linear time.
    order = np.argsort(positions, kind="stable")
    if np.diff(positions[order]).all():
        rows = gather_rows(rows, order)
    else:
        tie_breakers = [
            *(name for name in ("meter_id", "register") if name in rows),
            *([KNOWN_ON] if "recorded_on" in rows else []),
            *(name for name in ("import_id", "sequence", "bill_id", "consumption") if name in rows),
        ]
        rows = rows.sort(_POSITION, *tie_breakers)
    rows = rows.join(customer_keys, "customer_no", maintain_order="left")
    return pl.concat([no_rows, rows], how="diagonal")


@lru_cache(maxsize=1)
def _build_checks(today: date) -> Sequence[Check]:
    """Build the row checks. `today` is the cache key, since the date checks depend on it."""
    has_no_amount = pl.all_horizontal(pl.col("consumption", "index_end", "exported").is_null())
    has_no_amount &= pl.col("reading_type").ne_missing("cancellation")
    too_large_cause = lazy_gettext(
        "is over {max_reading_energy:g}, more than any customer uses",
        max_reading_energy=MAX_READING_ENERGY,
    )
    advance = pl.col("index_end") - pl.col("index_start")
    multiplier = pl.col("multiplier").fill_null(1)
    is_additive = pl.col("reading_type").is_in(["adjustment", "purchase"])
    return [
        Check(
            "consumption",
            is_additive & pl.col("consumption").is_null() & ~has_no_amount,
            lazy_gettext("is empty, and this reading_type needs it"),
        ),
        Check(
            "consumption",
            has_no_amount,
            lazy_gettext("is empty, and so is index_end: one of them is required"),
        ),
        Check("consumption", pl.col("consumption").abs() > MAX_READING_ENERGY, too_large_cause),
        Check(
            "index_end",
            pl.col("consumption").is_null() & (advance * multiplier > MAX_READING_ENERGY),
            lazy_gettext(
                "gives a consumption, with index_start and multiplier, that {too_large_cause}",
                too_large_cause=too_large_cause,
            ),
        ),
        Check(
            "multiplier",
            pl.col("index_end").abs() * multiplier > MAX_ABSOLUTE_VALUE,
            lazy_gettext(
                "times index_end is over {max_absolute_value:g}",
                max_absolute_value=MAX_ABSOLUTE_VALUE,
            ),
        ),
        Check(
            "period_start",
            pl.col("period_start") > pl.col("period_end"),
            lazy_gettext("is after period_end"),
        ),
        Check(
            "multiplier",
            pl.col("consumption").is_null() & (pl.col("multiplier") == 0),
            lazy_gettext("is zero"),
        ),
        build_future_date_check("period_end"),
        build_future_date_check("recorded_on"),
    ]


READINGS = RecordType(
    name="readings",
    model=Reading,
    key=KEY,
    build_checks=lambda: _build_checks(get_today()),
    complete_rows=complete_rows,
    store_rows=store_rows,
    check_results=check_displaced_fraction,
    export_rows=_export_readings,
    undo_import=segment_writes.remove_import,
)
