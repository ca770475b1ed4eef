"""Responses that send a generated file as an attachment."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, Literal

import polars as pl
from fastapi.responses import StreamingResponse

from app.core.cancellation import check_cancelled
from app.core.file_writers import write_table

FileFormat = Literal["csv", "parquet", "json", "xlsx"]
MEDIA_TYPES: dict[FileFormat, str] = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "json": "application/json",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
FILE_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}
}


def build_table_download(
    name: str, file_format: FileFormat, batches: Iterable[pl.DataFrame]
) -> StreamingResponse:
    """Build a download of `batches`, which share any one schema, named `name`.`file_format`."""
    return build_file_download(
        f"{name}.{file_format}", MEDIA_TYPES[file_format], lambda path: write_table(path, batches)
    )


def build_file_download(
    name: str, media_type: str, write: Callable[[Path], object]
) -> StreamingResponse:
    """Build a download of the file that `write` creates at the path passed to it.

    The file is completed first, so a slow client holds no snapshot, and a failure cannot produce
    a truncated download.
    """
    with tempfile.TemporaryDirectory(prefix="meterhound-download-") as directory:
        write(path := Path(directory, name))
        check_cancelled()
        headers = {
            "Content-Disposition": f'attachment; filename="{path.name}"',
            "Content-Length": str(path.stat().st_size),
        }
        return StreamingResponse(_iter_chunks(path.open("rb")), 200, headers, media_type)


def _iter_chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(2**20), b"")
