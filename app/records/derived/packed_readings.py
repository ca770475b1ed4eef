"""Packed copies of the reading segments: building them, and fetching readings through them.

A segment that has no copy is read from its Parquet content, so a reader never depends on a build.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Integer,
    LargeBinary,
    Row,
    Select,
    Text,
    any_,
    bindparam,
    case,
    delete,
    exists,
    func,
    literal_column,
    select,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert

from app.core.concurrency import run_tasks_ordered
from app.db.arrays import format_integer_array
from app.db.database import BINARY_RESULT_OPTION, Database
from app.records.derived.tables import packed_segments as packed
from app.records.partition_query import NUMBERS_PARAMETER
from app.records.readings.partitions import (
    MAX_SPARSE_FRACTION,
    PARTITION_ROW_COUNT,
    RANGE_SIZE,
    CustomerPartition,
)
from app.records.readings.segments import BASE_SCHEMA, EncodedSegments, check_format_version
from app.records.readings.tables import reading_segments as segments
from models.core.types import Utility

if TYPE_CHECKING:
    from models.point_in_time.column_arrays import ColumnArrays

PACKED_FORMAT_VERSION = 1

_NO_ROWS = BASE_SCHEMA.to_frame()
# Even a segment of one correction gets a copy: opening a Parquet file takes about a millisecond.
_NEEDS_COPY = ~exists().where(packed.c.segment_id == segments.c.id)


@dataclass(frozen=True)
class EncodedRows:
    """Fetched readings of one utility, which another thread can decode."""

    # In the order of their segments: a layout and packed records, or None and a Parquet file.
    parts: list[tuple[str | None, bytes]]
    # The customers to keep, or None for all.
    customer_nos: pl.Series | None

    def decode(self, columns: Collection[str] | None = None) -> pl.DataFrame:
        """Decode the columns of `BASE_SCHEMA`, and the stored ones among `columns` (or all)."""
        if not any(layout for layout, _ in self.parts):
            contents = [content for _, content in self.parts]
            return EncodedSegments(contents, self.customer_nos).decode(columns)
        # Imported lazily: it loads numba, which most imports of readings do not need.
        from models.point_in_time.column_arrays import to_frame

        frames = [
            part if isinstance(part, pl.DataFrame) else to_frame(part)
            for part in self._iter_parts(columns)
        ]
        return pl.concat(frames, how="diagonal")

    def decode_arrays(self, columns: Collection[str]) -> ColumnArrays:
        """Decode the same columns as `decode`, as arrays."""
        from models.point_in_time.column_arrays import concat_columns, to_column_arrays

        tables = [
            to_column_arrays(part) if isinstance(part, pl.DataFrame) else part
            for part in self._iter_parts(columns)
        ]
        return concat_columns(tables)

    def _iter_parts(self, columns: Collection[str] | None) -> Iterator[pl.DataFrame | ColumnArrays]:
        """Yield the rows of each run of parts with one layout, or else an empty frame."""
        from app.records.derived.packing import unpack_columns

        names = None if columns is None else {*BASE_SCHEMA, *columns}
        if not self.parts:
            yield _NO_ROWS.clone()
        for layout, parts in groupby(self.parts, key=itemgetter(0)):
            contents = [content for _, content in parts]
            if layout is None:
                yield EncodedSegments(contents, self.customer_nos).decode(columns)
            else:
                yield unpack_columns(layout, contents, names, self.customer_nos)


def fetch_rows(
    connection: Connection,
    partition: CustomerPartition,
    utility: Utility,
    first_day: date = date.min,
) -> EncodedRows:
    """Fetch every version of the readings of `partition`, for one utility.

    Segments whose readings all end before `first_day` are omitted.
    """
    first_range, last_range = partition.first // RANGE_SIZE, partition.last // RANGE_SIZE
    statement, numbers = _SELECT_RANGES, np.arange(first_range, last_range + 1)
    if partition.customer_nos is not None:
        customer_nos = partition.customer_nos.to_numpy()
        numbers = np.unique(customer_nos // RANGE_SIZE)
        if len(customer_nos) < len(numbers) * RANGE_SIZE * MAX_SPARSE_FRACTION:
            statement, numbers = _SELECT_CUSTOMERS, customer_nos
    rows = connection.execute(
        statement,
        {
            "utility": utility,
            "first_day": first_day,
            "numbers": format_integer_array(numbers.tolist()),
        },
        execution_options={BINARY_RESULT_OPTION: True},
    ).all()
    for row in rows:
        check_format_version(row.format_version)
    return EncodedRows([(row.layout, row.content) for row in rows], partition.customer_nos)


def count_unpacked_readings(connection: Connection) -> tuple[int, int]:
    """Return the number of stored readings that await a copy, and the number of all."""
    row_count = func.sum(segments.c.readings)
    unpacked_count = row_count.filter(_NEEDS_COPY)
    counts = connection.execute(select(unpacked_count, row_count)).one()
    return counts[0] or 0, counts[1] or 0


def pack_new_segments(database: Database) -> None:
    """Store a copy of each segment that has no current one, a transaction per batch."""
    with database.transaction() as connection:
        connection.execute(delete(packed).where(packed.c.format_version != PACKED_FORMAT_VERSION))
        query = select(*segments.c["id", "readings"]).where(_NEEDS_COPY)
        unpacked = connection.execute(query.order_by("id")).all()

    def iter_tasks() -> Iterator[Callable[[], list[dict[str, Any]]]]:
        row_offsets = np.cumsum([row.readings for row in unpacked])
        indexes = np.flatnonzero(np.diff(row_offsets // PARTITION_ROW_COUNT)) + 1
        for ids in np.split(np.array([row.id for row in unpacked]), indexes) if unpacked else ():
            columns = segments.c["id", "readings", "format_version", "content"]
            query = select(*columns).where(segments.c.id.in_(ids.tolist())).order_by("id")
            with database.snapshot() as snapshot:
                rows = snapshot.execute(query, execution_options={BINARY_RESULT_OPTION: True}).all()
            yield partial(_pack_segments, rows)

    for copies in filter(None, run_tasks_ordered(iter_tasks())):
        with database.transaction() as connection:
            connection.execute(_INSERT_COPY, copies)


def _pack_segments(rows: Sequence[Row[Any]]) -> list[dict[str, Any]]:
    """Return the parameters of `_INSERT_COPY` for each row of `reading_segments`."""
    from app.records.derived.packing import pack_rows

    copies = []
    for row in rows:
        check_format_version(row.format_version)
    for _, group in groupby(rows, key=lambda row: pl.read_parquet_schema(row.content)):
        sources = list(group)
        readings = pl.read_parquet([row.content for row in sources])
        results = pack_rows(readings, [row.readings for row in sources])
        for source, (layout, content, keys, offsets) in zip(sources, results, strict=True):
            records = np.searchsorted(keys % RANGE_SIZE, np.arange(RANGE_SIZE + 1))
            copies.append(
                {
                    "source_id": source.id,
                    "packed_layout": layout,
                    "packed_content": content,
                    "packed_offsets": format_integer_array(offsets[records].tolist()),
                }
            )
    return copies


def _select_contents(packed_content: ColumnElement[bytes]) -> Select[int, str, bytes]:
    content = case((packed.c.layout.is_(None), segments.c.content), else_=packed_content)
    is_copy = (packed.c.segment_id == segments.c.id) & (
        packed.c.format_version == PACKED_FORMAT_VERSION
    )
    return (
        select(segments.c.format_version, packed.c.layout, content.label("content"))
        .select_from(segments.outerjoin(packed, is_copy))
        .where(
            segments.c.utility == bindparam("utility"),
            segments.c.last_day >= bindparam("first_day"),
        )
        .order_by(segments.c.id)
    )


def _select_customer_contents() -> Select[int, str, bytes]:
    """Select the records of the customers in `numbers`, and the Parquet files that have any."""
    customer_no = func.unnest(NUMBERS_PARAMETER).column_valued("customer_no")
    range_size = literal_column(str(RANGE_SIZE), Integer)
    range_no = customer_no.op("/")(range_size).label("range_no")
    indexes = func.array_agg(customer_no.op("%")(range_size)).label("indexes")
    selection = select(range_no, indexes).group_by("range_no").subquery()
    index = func.unnest(selection.c.indexes).column_valued("member")
    start, stop = packed.c.offsets[index + 1], packed.c.offsets[index + 2]
    record = func.substr(packed.c.content, start + 1, stop - start)
    records = select(func.string_agg(record, literal_column("''::bytea"))).correlate(
        packed, selection
    )
    has_member = exists().where(func.get_bit(segments.c.members, index) == 1)
    return (
        _select_contents(records.scalar_subquery())
        .join(selection, selection.c.range_no == segments.c.range_no)
        .where(has_member.correlate(segments, selection))
    )


_SELECT_RANGES = _select_contents(packed.c.content).where(
    segments.c.range_no == any_(NUMBERS_PARAMETER)
)
_SELECT_CUSTOMERS = _select_customer_contents()
# A segment that a writer has deleted, or is deleting, gets no copy.
_INSERT_COPY = (
    insert(packed)
    .from_select(
        ["segment_id", "format_version", "layout", "content", "offsets"],
        select(
            segments.c.id,
            literal_column(str(PACKED_FORMAT_VERSION)),
            bindparam("packed_layout", type_=Text),
            bindparam("packed_content", type_=LargeBinary),
            bindparam("packed_offsets", type_=Text).cast(ARRAY(Integer)),
        )
        .where(segments.c.id == bindparam("source_id", type_=BigInteger))
        .with_for_update(read=True, key_share=True, skip_locked=True),
    )
    .on_conflict_do_nothing()
)
