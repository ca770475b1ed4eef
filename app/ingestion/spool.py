"""External partitioning of a file's rows by customer, so that memory use is bounded."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from app.core.frames import gather_rows, keep_columns, list_non_null_columns
from app.records.readings.partitions import PARTITION_ROW_COUNT, RANGE_SIZE

# The number of consecutive `customer_no`s whose rows are written to the same files.
GROUP_SIZE = 8 * RANGE_SIZE
# A group that is too large for memory, as with daily data, is split into this many groups.
SPLIT_FACTOR = 16
# If the buffer has rows of more groups, as in a shuffled file, adjacent groups are merged.
# Otherwise the number of files would grow with the square of the number of customers.
MAX_FILES_PER_FLUSH = 256


class Spool:
    """Buffers frames of one schema, and spills them to temporary files, grouped by `customer_no`.

    Frames without `customer_no` stay in memory, and form one partition.
    """

    def __init__(self, group_size: int | None = None) -> None:
        self.row_count = 0
        self._directory: tempfile.TemporaryDirectory[str] | None = None
        self._file_count = 0
        self._group_size = group_size or GROUP_SIZE
        self._empty_frame = pl.DataFrame()
        self._buffer: list[pl.DataFrame] = []
        self._group_paths: dict[int, list[Path]] = defaultdict(list)
        self._group_row_counts: dict[int, int] = defaultdict(int)

    def close(self) -> None:
        """Delete the temporary files."""
        if self._directory:
            self._directory.cleanup()

    def add_rows(self, rows: pl.DataFrame) -> None:
        """Append `rows`, first spilling the buffer if it is full."""
        is_full = sum(frame.height for frame in self._buffer) >= PARTITION_ROW_COUNT
        if is_full and "customer_no" in rows:
            self._flush_buffer()
        self._empty_frame = rows.clear()
        self._buffer.append(rows)
        self.row_count += rows.height

    def iter_partitions(self) -> Iterator[pl.DataFrame]:
        """Yield all rows, once, in partitions that never split a customer."""
        if self._group_paths:
            return self._iter_spilled_partitions()
        return iter([pl.concat(self._buffer)] if self.row_count else [])

    def _iter_spilled_partitions(self) -> Iterator[pl.DataFrame]:
        self._flush_buffer()
        pending_paths: list[Path] = []
        pending_row_count = 0
        for group, paths in sorted(self._group_paths.items()):
            row_count = self._group_row_counts[group]
            if pending_paths and pending_row_count + row_count > PARTITION_ROW_COUNT:
                yield self._read_and_delete(pending_paths)
                pending_paths = []
                pending_row_count = 0
            if row_count > 2 * PARTITION_ROW_COUNT and self._group_size > 1:
                yield from self._split_group(paths)
            else:
                pending_paths += paths
                pending_row_count += row_count
        if pending_paths:
            yield self._read_and_delete(pending_paths)

    def _split_group(self, paths: list[Path]) -> Iterator[pl.DataFrame]:
        with closing(Spool(max(1, self._group_size // SPLIT_FACTOR))) as spool:
            for path in paths:
                spool.add_rows(self._read_and_delete([path]))
            yield from spool.iter_partitions()

    def _flush_buffer(self) -> None:
        """Write one file per group, without the all-null columns."""
        self._directory = self._directory or tempfile.TemporaryDirectory(
            prefix="meterhound-import-"
        )
        rows = pl.concat(self._buffer)
        self._buffer = []
        rows = keep_columns(rows, list_non_null_columns(rows))
        if rows.is_empty():
            return
        groups = rows["customer_no"].to_numpy() // self._group_size
        while np.count_nonzero(row_counts := np.bincount(groups)) > MAX_FILES_PER_FLUSH:
            self._merge_adjacent_groups()
            groups //= 2
        rows = gather_rows(rows, np.argsort(groups, kind="stable"))
        offset = 0
        for group in np.flatnonzero(row_counts).tolist():
            frame = rows.slice(offset, row_counts[group])
            offset += frame.height
            self._file_count += 1
            path = Path(self._directory.name, f"{self._file_count}.arrow")
            frame.write_ipc_stream(path, compression="lz4")
            self._group_paths[group].append(path)
            self._group_row_counts[group] += frame.height

    def _merge_adjacent_groups(self) -> None:
        """Double the group size. The files of each customer stay in the order of writing."""
        self._group_size *= 2
        for group in sorted(self._group_paths):
            paths, row_count = self._group_paths.pop(group), self._group_row_counts.pop(group)
            self._group_paths[group // 2] += paths
            self._group_row_counts[group // 2] += row_count

    def _read_and_delete(self, paths: list[Path]) -> pl.DataFrame:
        """Concatenate the files, with the all-null columns restored, and delete them."""
        frames = [pl.read_ipc_stream(path.read_bytes()) for path in paths]
        for path in paths:
            path.unlink()
        # Added after the copy into one chunk, a null column takes no memory.
        rows = pl.concat(frames, how="diagonal", rechunk=True)
        return pl.concat([self._empty_frame, rows], how="diagonal")
