"""Appending, merging and deleting the segments that `segments.py` describes."""

from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl
from sqlalchemy import (
    Connection,
    any_,
    bindparam,
    delete,
    func,
    select,
)

from app.core.concurrency import run_tasks_ordered
from app.core.frames import build_indexes, list_non_null_columns, sort_distinct
from app.db.arrays import format_integer_array
from app.db.dataframes import (
    encode_parquet,
    get_driver_connection,
)
from app.records.changes.service import log_changes
from app.records.readings.overlaps import argsort_by_end
from app.records.readings.partitions import PARTITION_ROW_COUNT, RANGE_SIZE
from app.records.readings.segments import (
    CONTENT_COLUMNS,
    FORMAT_VERSION,
    RANGE_NOS_PARAMETER,
    EncodedSegments,
    fetch_contents,
)
from app.records.readings.tables import reading_segments as segments
from models.core.types import Utility

MAX_SEGMENT_ROW_COUNT = 250_000
# A range with more small segments than this has them merged.
MAX_SMALL_SEGMENT_COUNT = 6
# A small segment is not merged if it exceeds the others of its range together by this factor.
MAX_MERGE_SIZE_RATIO = 8
# The columns that `_encode_segment` returns, with their Postgres types.
_COPY_COLUMNS = {
    "range_no": "int4",
    "utility": "text",
    "first_day": "date",
    "last_day": "date",
    "members": "bytea",
    "readings": "int4",
    "import_ids": "int8[]",
    "format_version": "int4",
    "content": "bytea",
}
_SELECT_SMALL_SEGMENTS = (
    select(
        func.array_agg(segments.c.id),
        func.array_agg(segments.c.readings),
    )
    .where(
        segments.c.range_no == any_(RANGE_NOS_PARAMETER),
        segments.c.utility == bindparam("utility"),
        segments.c.readings < MAX_SEGMENT_ROW_COUNT // 2,
    )
    .group_by(segments.c.range_no)
    .having(func.count() > MAX_SMALL_SEGMENT_COUNT)
)


def append_readings(connection: Connection, utility: Utility, rows: pl.DataFrame) -> None:
    """Store `rows`, which have at least `BASE_SCHEMA`, and compact their fragmented ranges."""
    _write_segments(connection, utility, rows)
    customer_nos = sort_distinct(rows["customer_no"].to_numpy())
    log_changes(connection, "readings", pl.Series(customer_nos))
    parameters = {
        "range_nos": format_integer_array(sort_distinct(customer_nos // RANGE_SIZE).tolist()),
        "utility": utility,
    }
    pending_ids: list[int] = []
    pending_row_count = 0
    for segment_ids, row_counts in connection.execute(_SELECT_SMALL_SEGMENTS, parameters).all():
        for segment_id, row_count in zip(segment_ids, row_counts, strict=True):
            if row_count < MAX_MERGE_SIZE_RATIO * (sum(row_counts) - row_count):
                pending_ids.append(segment_id)
                pending_row_count += row_count
        if pending_row_count >= PARTITION_ROW_COUNT:
            _merge_segments(connection, utility, pending_ids)
            pending_ids, pending_row_count = [], 0
    if pending_ids:
        _merge_segments(connection, utility, pending_ids)


def _merge_segments(connection: Connection, utility: Utility, segment_ids: list[int]) -> None:
    """Rewrite these segments as one per range, except those that another writer is merging."""
    listed_ids = select(segments.c.id).where(segments.c.id.in_(segment_ids))
    deletion = delete(segments).where(
        segments.c.id.in_(listed_ids.with_for_update(skip_locked=True))
    )
    if contents := fetch_contents(connection, deletion.returning(*CONTENT_COLUMNS)):
        _write_segments(connection, utility, EncodedSegments(contents).decode())


def remove_import(connection: Connection, import_id: int) -> None:
    """Delete the readings of `import_id`, and rewrite the segments that it shares with others."""
    has_import = segments.c.import_ids.contains([import_id])
    is_unshared = func.cardinality(segments.c.import_ids) == 1
    unshared = delete(segments).where(has_import, is_unshared)
    deleted = connection.execute(unshared.returning(*segments.c["range_no", "members"]))
    changed_nos = [_decode_members(range_no, members) for range_no, members in deleted]
    query = select(*segments.c["id", "utility"]).where(has_import)
    # Repeat until none is left: a concurrent writer may merge some into a new segment.
    while shared_segments := connection.execute(query).all():
        for segment_id, utility in shared_segments:
            deletion = delete(segments).filter_by(id=segment_id).returning(*CONTENT_COLUMNS)
            rows = EncodedSegments(fetch_contents(connection, deletion)).decode()
            changed_nos.append(rows.filter(import_id=import_id)["customer_no"].unique())
            remaining = rows.filter(pl.col("import_id") != import_id)
            if remaining.height:
                _write_segments(connection, utility, remaining)
    if changed_nos:
        log_changes(connection, "readings", pl.concat(changed_nos))


def remove_customer(connection: Connection, customer_no: int) -> int:
    """Delete every version of a customer's readings, and return the number of rows deleted.

    The caller must exclude concurrent writers of readings.
    """
    removed_count = 0
    query = select(*segments.c["id", "utility"]).filter_by(range_no=customer_no // RANGE_SIZE)
    for segment_id, utility in connection.execute(query).all():
        contents = fetch_contents(connection, select(*CONTENT_COLUMNS).filter_by(id=segment_id))
        rows = EncodedSegments(contents).decode()
        remaining = rows.filter(pl.col("customer_no") != customer_no)
        if remaining.height < rows.height:
            connection.execute(delete(segments).filter_by(id=segment_id))
            removed_count += rows.height - remaining.height
            if remaining.height:
                _write_segments(connection, utility, remaining)
    log_changes(connection, "readings", pl.Series([customer_no]))
    return removed_count


def _decode_members(range_no: int, members: bytes) -> pl.Series:
    """Return the customer numbers in a segment's `members` bitmap."""
    offsets = np.flatnonzero(np.unpackbits(np.frombuffer(members, np.uint8), bitorder="little"))
    return pl.Series(range_no * RANGE_SIZE + offsets, dtype=pl.Int32)


def _write_segments(connection: Connection, utility: Utility, rows: pl.DataFrame) -> None:
    """Split `rows` by range and size, encode the segments in parallel, and insert them."""
    rows = pl.DataFrame([rows[name] for name in sorted(list_non_null_columns(rows))])
    customer_nos = rows["customer_no"].to_numpy()
    order = argsort_by_end(customer_nos, rows["period_end"].cast(pl.Int32).to_numpy())
    if (order[1:] < order[:-1]).any():
        rows, customer_nos = rows.rechunk()[build_indexes(order)], customer_nos[order]
    starts = (np.flatnonzero(np.diff(customer_nos // RANGE_SIZE)) + 1).tolist()
    tasks = (
        partial(_encode_segment, segment_rows, utility)
        for start, end in pairwise([0, *starts, rows.height])
        for segment_rows in rows.slice(start, end - start).iter_slices(MAX_SEGMENT_ROW_COUNT)
    )
    statement = f"COPY {segments.name} ({', '.join(_COPY_COLUMNS)}) FROM STDIN (FORMAT binary)"
    with (
        get_driver_connection(connection).cursor() as cursor,
        cursor.copy(statement.encode()) as copy,
    ):
        copy.set_types(list(_COPY_COLUMNS.values()))
        for row in run_tasks_ordered(tasks):
            copy.write_row(row)


def _encode_segment(rows: pl.DataFrame, utility: Utility) -> tuple[object, ...]:
    """Return the values of `_COPY_COLUMNS` for `rows`, which all belong to one range."""
    reading_counts = np.bincount(rows["customer_no"].to_numpy() % RANGE_SIZE, minlength=RANGE_SIZE)
    return (
        rows["customer_no"][0] // RANGE_SIZE,
        utility,
        rows["period_end"].min(),
        rows["period_end"].max(),
        np.packbits(reading_counts, bitorder="little").tobytes(),
        rows.height,
        sort_distinct(rows["import_id"].to_numpy()).tolist(),
        FORMAT_VERSION,
        encode_parquet(rows),
    )
