"""Partitions of customers, whose size bounds the memory that their readings take."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from sqlalchemy import (
    ColumnElement,
    Connection,
    func,
    select,
)

from app.core.frames import sort_distinct
from app.db.dataframes import (
    build_in_clause,
)
from app.db.scope import get_regions
from app.records.common.customer_keys import fetch_customer_keys_between, get_max_customer_no
from app.records.readings.tables import reading_segments as segments
from models.core.types import Utility

RANGE_SIZE = 1024
# The size of a partition, which bounds memory use for any number of customers.
PARTITION_ROW_COUNT = 600_000
PARTITION_RANGE_COUNT = 32
# Each partition has a fixed cost, so one with fewer ranges may have more rows by this factor.
MIN_PARTITION_RANGE_COUNT = 4
NARROW_PARTITION_FACTOR = 1.5
# A selection of less than this fraction of its ranges is large to fetch but small once decoded, so
# its partitions are larger by this factor.
MAX_SPARSE_FRACTION = 1 / 16
SPARSE_PARTITION_FACTOR = 8
_SELECT_RANGE_ROW_COUNTS = select(segments.c.range_no, func.sum(segments.c.readings)).group_by(
    "range_no"
)


@dataclass(frozen=True)
class CustomerPartition:
    """The customers numbered `first` to `last` inclusive, or only the `customer_nos` among them."""

    first: int
    last: int
    customer_nos: pl.Series | None = None

    @classmethod
    def from_customer_nos(cls, customer_nos: pl.Series) -> CustomerPartition:
        """Build the partition of exactly `customer_nos`."""
        if customer_nos.is_empty():
            return cls(0, 0, customer_nos)
        customer_nos = pl.Series(customer_nos.name, sort_distinct(customer_nos.to_numpy()))
        return cls(customer_nos[0], customer_nos[-1], customer_nos)

    def split(self, max_range_count: int) -> Iterator[CustomerPartition]:
        """Yield parts whose `customer_nos`, if any, lie in at most `max_range_count` ranges."""
        if self.customer_nos is None or len(self.customer_nos) <= max_range_count:
            yield self
            return
        range_nos = self.customer_nos.to_numpy() // RANGE_SIZE
        starts = np.flatnonzero(np.diff(range_nos, prepend=-1))[::max_range_count].tolist()
        for start, end in pairwise([*starts, len(range_nos)]):
            yield self.from_customer_nos(self.customer_nos[start:end])

    def list_range_nos(self) -> list[int]:
        """List the ascending numbers of the ranges that have a customer of this partition."""
        if self.customer_nos is None:
            return list(range(self.first // RANGE_SIZE, self.last // RANGE_SIZE + 1))
        return list(sort_distinct(self.customer_nos.to_numpy() // RANGE_SIZE).tolist())

    def to_predicate(self, customer_no: ColumnElement[int]) -> ColumnElement[bool]:
        """Build the SQL condition that the column `customer_no` is in this partition."""
        is_in_range = customer_no.between(self.first, self.last)
        if self.customer_nos is None or len(self.customer_nos) > self.last - self.first:
            return is_in_range
        return is_in_range & build_in_clause(customer_no, self.customer_nos)


def iter_partitions(
    connection: Connection, customer_nos: pl.Series | None = None
) -> Iterator[CustomerPartition]:
    """Yield partitions of bounded size that cover `customer_nos`, or else all those in scope."""
    partitions = _iter_range_partitions(connection, customer_nos)
    if customer_nos is not None or get_regions(connection) is None:
        yield from partitions
        return
    for partition in partitions:
        keys = fetch_customer_keys_between(connection, partition.first, partition.last)
        yield CustomerPartition(partition.first, partition.last, keys["customer_no"].sort())


def _iter_range_partitions(
    connection: Connection, customer_nos: pl.Series | None
) -> Iterator[CustomerPartition]:
    query = _SELECT_RANGE_ROW_COUNTS
    size_factor = 1
    if customer_nos is None:
        range_nos = list(range(get_max_customer_no(connection) // RANGE_SIZE + 1))
    else:
        distinct_nos = sort_distinct(customer_nos.to_numpy())
        customer_nos = pl.Series(customer_nos.name, distinct_nos)
        range_nos = sort_distinct(distinct_nos // RANGE_SIZE).tolist()
        if len(range_nos) == 1:
            yield CustomerPartition(customer_nos[0], customer_nos[-1], customer_nos)
            return
        range_series = pl.Series(range_nos, dtype=pl.Int32)
        query = query.where(build_in_clause(segments.c.range_no, range_series))
        if len(customer_nos) < len(range_nos) * RANGE_SIZE * MAX_SPARSE_FRACTION:
            size_factor = SPARSE_PARTITION_FACTOR
    row_counts: dict[int, int] = dict(connection.execute(query).all())
    batch = []
    row_count = 0
    for range_no in range_nos:
        batch.append(range_no)
        row_count += row_counts.get(range_no, 0)
        row_factor = NARROW_PARTITION_FACTOR if len(batch) < MIN_PARTITION_RANGE_COUNT else 1
        if (
            row_count >= PARTITION_ROW_COUNT * size_factor * row_factor
            or len(batch) == PARTITION_RANGE_COUNT * size_factor
            or range_no == range_nos[-1]
        ):
            first = batch[0] * RANGE_SIZE
            last = (range_no + 1) * RANGE_SIZE - 1
            selected = (
                None
                if customer_nos is None
                else customer_nos.filter(customer_nos.is_between(first, last))
            )
            yield CustomerPartition(first, last, selected)
            batch = []
            row_count = 0


def sample_customers(connection: Connection, utility: Utility, max_count: int) -> pl.Series | None:
    """Return up to `max_count` customer numbers, or None if all ranges of `utility` fit in that.

    The sample consists of whole ranges, which are cheap to read. The stride between them changes
    only when the number of ranges doubles.
    """
    query = select(segments.c.range_no).filter_by(utility=utility).distinct().order_by("range_no")
    range_nos = connection.scalars(query).all()
    if len(range_nos) * RANGE_SIZE <= max_count:
        return None
    while len(range_nos) * RANGE_SIZE > max_count:
        range_nos = range_nos[::2]
    starts = pl.Series(range_nos, dtype=pl.Int32) * RANGE_SIZE
    return pl.int_ranges(starts, starts + RANGE_SIZE, dtype=pl.Int32, eager=True).explode()
