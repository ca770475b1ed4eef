"""The storage format of readings. `app.records.derived.packed_readings` keeps faster copies.

A segment is an immutable Parquet file in a Postgres row. It holds readings of one utility for one
range of customer numbers, with `BASE_SCHEMA` and every other column that has a value. Writers only
add or merge segments. A correction is a later row for the same period, and readers choose between
versions.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from itertools import groupby

import polars as pl
from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    Integer,
    Select,
    Text,
    any_,
    bindparam,
    func,
    literal,
    select,
)
from sqlalchemy.dialects.postgresql import ARRAY

from app.core.errors import ConflictError
from app.db.arrays import format_integer_array
from app.db.database import BINARY_RESULT_OPTION
from app.records.readings.partitions import RANGE_SIZE, CustomerPartition
from app.records.readings.tables import reading_segments as segments
from models.core.types import Utility
from models.i18n.translation import gettext

FORMAT_VERSION = 1
# Segments up to this mean size are filtered after decoding, since a filtered scan takes twice as
# long to set up.
MAX_EAGER_SEGMENT_BYTES = 2**14

BASE_SCHEMA = pl.Schema({"customer_no": pl.Int32, "period_end": pl.Date, "import_id": pl.Int64})
_NO_ROWS = BASE_SCHEMA.to_frame()
CONTENT_COLUMNS = segments.c["format_version", "content"]
RANGE_NOS_PARAMETER = bindparam("range_nos", type_=Text).cast(ARRAY(Integer))
_SELECT_CONTENTS = (
    select(*CONTENT_COLUMNS)
    .where(
        segments.c.range_no == any_(RANGE_NOS_PARAMETER),
        segments.c.utility == bindparam("utility"),
        segments.c.last_day >= bindparam("first_day"),
    )
    .order_by("range_no", "id")
)
_SELECT_MEMBER_CONTENTS = _SELECT_CONTENTS.where(
    func.get_bit(segments.c.members, bindparam("member", type_=Integer)) == 1
)


@dataclass(frozen=True)
class EncodedSegments:
    """Fetched segments of one utility, which another thread can decode."""

    contents: list[bytes]
    # The customers to keep, or None for all.
    customer_nos: pl.Series | None = None

    def decode(
        self, columns: Collection[str] | None = None, first_day: date = date.min
    ) -> pl.DataFrame:
        """Decode the columns of `BASE_SCHEMA`, and the stored ones among `columns` (or all).

        Readings that end before `first_day` are dropped while decoding, which bounds memory.
        """
        predicates = []
        if first_day > date.min:
            predicates.append(pl.col("period_end") >= first_day)
        if self.customer_nos is not None:
            predicates.append(pl.col("customer_no").is_in(pl.lit(self.customer_nos).implode()))
        frames = [_NO_ROWS]
        for schema, group in groupby(self.contents, key=pl.read_parquet_schema):
            contents = list(group)
            names = [
                name for name in schema if columns is None or name in BASE_SCHEMA or name in columns
            ]
            scan = pl.scan_parquet(contents).select(names)
            if sum(map(len, contents)) <= MAX_EAGER_SEGMENT_BYTES * len(contents):
                frames.append(scan.collect().filter(predicates or True))
            else:
                frames.append(scan.filter(predicates or True).collect())
        return pl.concat(frames, how="diagonal")


def fetch_segments(
    connection: Connection,
    partition: CustomerPartition,
    utility: Utility,
    first_day: date = date.min,
) -> EncodedSegments:
    """Fetch the segments that may hold a reading of `partition` ending on or after `first_day`."""
    contents = fetch_contents(
        connection,
        _SELECT_MEMBER_CONTENTS if partition.first == partition.last else _SELECT_CONTENTS,
        range_nos=format_integer_array(partition.list_range_nos()),
        utility=utility,
        first_day=first_day,
        member=partition.first % RANGE_SIZE,
    )
    return EncodedSegments(contents, partition.customer_nos)


def list_utilities(
    connection: Connection, partition: CustomerPartition | None = None
) -> list[Utility]:
    """List the utilities that have readings, in the ranges of `partition` if it is given."""
    query = select(segments.c.utility).distinct().order_by("utility")
    return list(connection.scalars(query.where(_match_ranges(partition)) if partition else query))


def select_customer_utilities(customer_no: ColumnElement[int]) -> Select[int, str]:
    """Select `customer_no` and `utility`, once per segment that has a reading of that customer."""
    return select(customer_no, segments.c.utility).where(
        segments.c.range_no == customer_no // RANGE_SIZE,
        func.get_bit(segments.c.members, customer_no % RANGE_SIZE) == 1,
    )


def get_last_reading_dates(connection: Connection) -> dict[Utility, date]:
    """Return the latest `period_end` of each utility."""
    query = select(segments.c.utility, func.max(segments.c.last_day)).group_by("utility")
    return dict(connection.execute(query).all())


def check_format_version(format_version: int) -> None:
    """Raise `ConflictError` if a segment's `format_version` is not `FORMAT_VERSION`."""
    if format_version != FORMAT_VERSION:
        raise ConflictError(
            gettext(
                "Stored readings have format_version {format_version}, and this release reads "
                "only {current_version}. Run the Meterhound release that wrote them.",
                format_version=format_version,
                current_version=FORMAT_VERSION,
            )
        )


def fetch_contents(
    connection: Connection, statement: Executable, **parameters: object
) -> list[bytes]:
    """Return the Parquet files from a `statement` that returns `CONTENT_COLUMNS`.

    Raises:
        ConflictError: A segment has a format other than `FORMAT_VERSION`.
    """
    rows = connection.execute(
        statement, parameters, execution_options={BINARY_RESULT_OPTION: True}
    ).all()
    for row in rows:
        check_format_version(row.format_version)
    return [row.content for row in rows]


def _match_ranges(partition: CustomerPartition) -> ColumnElement[bool]:
    """Build the SQL condition that a segment's range has a customer of `partition`."""
    return segments.c.range_no == any_(literal(partition.list_range_nos(), ARRAY(Integer)))
