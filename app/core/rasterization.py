"""Rendering an uploaded PDF or photo as JPEG images.

The decoders are native code, and PDFium is not thread-safe. So each file is decoded in a child
process, with a timeout and a memory limit.
"""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from app.core import raster_process

TIMEOUT_SECONDS = 20.0

type RasterFailure = Literal["encrypted", "unreadable", "timeout"]


class RasterizationError(Exception):
    """A file cannot be rendered. One that exceeds the memory limit is `unreadable`."""

    def __init__(self, failure: RasterFailure) -> None:
        super().__init__(failure)
        self.failure = failure


@dataclass(frozen=True)
class Raster:
    """The JPEG images of a file's first pages, without metadata, and its total page count."""

    images: list[bytes]
    page_count: int


def rasterize_file(
    content: bytes,
    kind: Literal["pdf", "photo"],
    max_page_count: int = 1,
    timeout_seconds: float = TIMEOUT_SECONDS,
) -> Raster:
    """Render the first `max_page_count` pages of `content`, or raise `RasterizationError`."""
    if timeout_seconds <= 0:
        raise RasterizationError("timeout")
    with tempfile.TemporaryDirectory(prefix="meterhound-raster-") as output_directory:
        # -P keeps the modules beside the program from shadowing others.
        program = [sys.executable, "-P", raster_process.__file__]
        try:
            process = subprocess.run(
                [*program, kind, str(max_page_count), output_directory],
                input=content,
                capture_output=True,
                timeout=timeout_seconds,
            )
        except subprocess.TimeoutExpired:
            raise RasterizationError("timeout") from None
        if process.returncode == raster_process.ENCRYPTED_EXIT_CODE:
            raise RasterizationError("encrypted")
        if process.returncode:
            raise RasterizationError("unreadable")
        images = [path.read_bytes() for path in sorted(Path(output_directory).iterdir())]
    return Raster(images, int(process.stdout))
