"""Derived tables: rows that are computed per customer, and stored as Parquet by customer range.

A stored segment has the change log's checkpoint of the snapshot that it was built on. A reader
recomputes the rows of the customers that have changed since, so it never sees a stale row.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby
from operator import itemgetter, methodcaller
from typing import Protocol

import numpy as np
import polars as pl
from sqlalchemy import Connection, bindparam, select
from sqlalchemy.dialects.postgresql import insert

from app.db.database import acquire_advisory_lock
from app.db.dataframes import encode_parquet, fetch_binary_column
from app.platform.jobs.context import ALL_JOBS_LOCK
from app.records.changes.service import ChangedRecord, fetch_changes, get_checkpoint
from app.records.common.customer_keys import get_max_customer_no
from app.records.common.data_version import get_data_version
from app.records.derived.tables import derived_segments as segments
from app.records.readings.partitions import CustomerPartition
from app.records.snapshot import CustomerSnapshot

SEGMENT_SIZE = 4096
# The number of customers whose rows are in memory at once.
BATCH_SIZE = 32 * SEGMENT_SIZE
# A segment is rewritten once more of its customers have changed.
MAX_CHANGED_COUNT = 32

_SELECT_CHECKPOINTS = (
    select(*segments.c["checkpoint", "segment_no"])
    .filter_by(name=bindparam("name"), fingerprint=bindparam("fingerprint"))
    .where(segments.c.segment_no.between(bindparam("first"), bindparam("last")))
    .order_by("checkpoint", "segment_no")
)


class Encoded(Protocol):
    """Fetched data, which another thread can decode without a database connection."""

    def decode(self) -> pl.DataFrame:
        """Return the rows, which have `customer_no`."""
        ...


@dataclass(frozen=True)
class SegmentState:
    """Which rows of a range of customers are current in the stored segments."""

    # The segments that can be read, but for the rows of `changed_nos`.
    segment_nos: list[int]
    # The ascending numbers of the customers whose rows must be computed.
    changed_nos: pl.Series


@dataclass(frozen=True)
class DerivedTable:
    """A function of each customer's own records, on one snapshot.

    Attributes:
        fingerprint: The format version and every parameter. A segment with another is not read.
        sources: The record types that the rows depend on. A change of `statuses` outdates all rows.
        fetch_source: Fetches what the rows of a partition are computed from.
    """

    snapshot: CustomerSnapshot
    name: str
    fingerprint: str
    sources: Sequence[ChangedRecord]
    fetch_source: Callable[[CustomerPartition], Encoded]

    def fetch_state(self, first: int, last: int) -> SegmentState:
        """Fetch the state of the customers numbered `first` to `last`."""
        connection = self.snapshot.connection
        bounds = {"first": first // SEGMENT_SIZE, "last": last // SEGMENT_SIZE}
        parameters = {"name": self.name, "fingerprint": self.fingerprint, **bounds}
        customer_nos = np.arange(first, last + 1, dtype=np.int32)
        is_changed = np.ones(len(customer_nos), bool)
        segment_nos = []
        rows = connection.execute(_SELECT_CHECKPOINTS, parameters).all()
        for checkpoint, group in groupby(rows, key=itemgetter(0)):
            nos = [row.segment_no for row in group]
            start = max(first, nos[0] * SEGMENT_SIZE)
            stop = min(last + 1, (nos[-1] + 1) * SEGMENT_SIZE)
            changes = fetch_changes(connection, checkpoint, start, stop - 1)
            if changes is None or ("statuses" in self.sources and "statuses" in changes.by_record):
                continue
            segment_nos += nos
            for no in nos:
                is_changed[max(0, no * SEGMENT_SIZE - first) : (no + 1) * SEGMENT_SIZE - first] = 0
            changed = changes.list_customers(*self.sources).to_numpy()
            is_changed[changed[np.isin(changed // SEGMENT_SIZE, nos)] - first] = True
        return SegmentState(sorted(segment_nos), pl.Series("customer_no", customer_nos[is_changed]))

    def fetch_contents(self, segment_nos: Sequence[int]) -> list[bytes]:
        """Fetch the Parquet files of `segment_nos`, which are among those of a `SegmentState`."""
        query = select(segments.c.content).where(
            segments.c.name == self.name,
            segments.c.fingerprint == self.fingerprint,
            segments.c.segment_no.in_(segment_nos),
        )
        return fetch_binary_column(self.snapshot.connection, query.order_by("segment_no"))

    def iter_batches(self) -> Iterator[pl.DataFrame]:
        """Yield the current rows of all customers, and store the segments that were outdated."""
        return self._iter_batches(outdated_only=False)

    def refresh(self) -> None:
        """Store the segments that are missing, or have many changed customers."""
        for _ in self._iter_batches(outdated_only=True):
            pass

    def _iter_batches(self, *, outdated_only: bool) -> Iterator[pl.DataFrame]:
        max_customer_no = get_max_customer_no(self.snapshot.connection)
        for first in range(0, max_customer_no and max_customer_no + 1, BATCH_SIZE):
            state = self.fetch_state(first, min(first + BATCH_SIZE - 1, max_customer_no))
            changed_nos = state.changed_nos
            nos, counts = np.unique(changed_nos.to_numpy() // SEGMENT_SIZE, return_counts=True)
            outdated = nos[(counts > MAX_CHANGED_COUNT) | ~np.isin(nos, state.segment_nos)].tolist()
            segment_nos = state.segment_nos
            if outdated_only:
                if not outdated:
                    continue
                segment_nos = sorted({*segment_nos} & {*outdated})
                changed_nos = changed_nos.filter((changed_nos // SEGMENT_SIZE).is_in(outdated))
            frames = []
            if contents := self.fetch_contents(segment_nos):
                frames.append(scan_current_rows(contents, changed_nos).collect())
            frames += self.snapshot.map_partitions(
                self.fetch_source, methodcaller("decode"), changed_nos
            )
            rows = pl.concat(frames)
            if outdated:
                self._store_segments(rows, outdated)
            yield rows

    def _store_segments(self, rows: pl.DataFrame, segment_nos: list[int]) -> None:
        keyed = rows.with_columns(segment_no=pl.col("customer_no") // SEGMENT_SIZE)
        groups = keyed.partition_by("segment_no", as_dict=True, include_key=False)
        contents = {no: encode_parquet(groups.get((no,), rows.clear())) for no in segment_nos}
        store_contents(self.snapshot, self.name, self.fingerprint, contents)


def scan_current_rows(contents: list[bytes], changed_nos: pl.Series) -> pl.LazyFrame:
    """Scan the result of `DerivedTable.fetch_contents`, without the rows of `changed_nos`."""
    rows = pl.scan_parquet(contents)
    if changed_nos.is_empty():
        return rows
    return rows.remove(pl.col("customer_no").is_in(changed_nos.implode()))


def store_contents(
    snapshot: CustomerSnapshot, name: str, fingerprint: str, contents: Mapping[int, bytes]
) -> None:
    """Store `contents`, by `segment_no`, in a transaction of their own.

    Nothing is stored from a connection that can write, since it may yet roll back, nor if the
    contents may have a customer that is erased meanwhile.
    """
    if not snapshot.connection.get_execution_options().get("postgresql_readonly"):
        return
    checkpoint = get_checkpoint(snapshot.connection)
    common = {"name": name, "fingerprint": fingerprint, "checkpoint": checkpoint}
    statement = insert(segments)
    replacement = {key: statement.excluded[key] for key in ("fingerprint", "checkpoint", "content")}
    with snapshot.database.transaction() as connection:
        if not acquire_advisory_lock(connection, ALL_JOBS_LOCK, shared=True, wait=False):
            return
        if _get_erasure_version(connection) != _get_erasure_version(snapshot.connection):
            return
        connection.execute(
            statement.on_conflict_do_update(index_elements=segments.primary_key, set_=replacement),
            [common | {"segment_no": no, "content": contents[no]} for no in sorted(contents)],
        )


def _get_erasure_version(connection: Connection) -> int:
    """Return a number that every erasure changes: only it writes readings as of `date.min`."""
    return get_data_version(connection, "readings", before=date.min + timedelta(1))
