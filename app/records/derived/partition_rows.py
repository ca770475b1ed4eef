"""Fetching a partition of a derived copy: few customers from their rows, and many from segments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from app.records.derived.store import SEGMENT_SIZE, DerivedTable, Encoded, scan_current_rows
from app.records.readings.partitions import MAX_SPARSE_FRACTION, CustomerPartition


@dataclass(frozen=True)
class _StoredRows:
    """Derived segments, and the selection of their rows that is current and requested."""

    contents: list[bytes]
    changed_nos: pl.Series
    partition: CustomerPartition
    columns: Sequence[str]

    def decode(self) -> pl.DataFrame:
        """Decode `columns`, for the unchanged customers of `partition`."""
        customer_no = pl.col("customer_no")
        rows = scan_current_rows(self.contents, self.changed_nos).select(self.columns).collect()
        if self.partition.customer_nos is None:
            return rows.filter(customer_no.is_between(self.partition.first, self.partition.last))
        return rows.filter(customer_no.is_in(self.partition.customer_nos.implode()))


@dataclass(frozen=True)
class EncodedParts:
    """Stored and source rows with the same columns, which another thread can decode."""

    parts: Sequence[Encoded]

    def decode(self) -> pl.DataFrame:
        """Return the rows of all parts."""
        return pl.concat([part.decode() for part in self.parts]).rechunk()


def fetch_partition_rows(
    build_table: Callable[[], DerivedTable],
    partition: CustomerPartition,
    columns: Sequence[str],
    fetch_source: Callable[[CustomerPartition], Encoded],
) -> Encoded:
    """Fetch `columns` of the current rows of `partition`, which `fetch_source` also returns."""
    if not _is_dense(partition):
        return fetch_source(partition)
    table = build_table()
    state = table.fetch_state(partition.first, partition.last)
    if not state.segment_nos:
        return fetch_source(partition)
    changed_nos = state.changed_nos
    contents = table.fetch_contents(state.segment_nos)
    parts: list[Encoded] = [_StoredRows(contents, changed_nos, partition, columns)]
    if partition.customer_nos is not None:
        changed_nos = changed_nos.filter(changed_nos.is_in(partition.customer_nos.implode()))
    if len(changed_nos):
        parts.append(fetch_source(CustomerPartition.from_customer_nos(changed_nos)))
    return EncodedParts(parts)


def _is_dense(partition: CustomerPartition) -> bool:
    """Return whether decoding whole segments is faster than fetching the rows of `partition`."""
    if partition.customer_nos is None:
        return True
    decoded_count = partition.last - partition.first + SEGMENT_SIZE
    return len(partition.customer_nos) > MAX_SPARSE_FRACTION * decoded_count
