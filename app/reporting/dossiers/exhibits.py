"""The photos and attachments of a dossier, loaded and rendered one at a time."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection

from app.core import rasterization
from app.core.cancellation import check_cancelled
from app.core.rasterization import Raster, RasterizationError
from app.records.inspections.evidence_files import fetch_content
from app.records.inspections.schemas import Attachment, Photo
from app.reporting.dossiers.image_metadata import has_metadata

MAX_PRINTED_PAGE_COUNT = 20
# For all files of one dossier together.
TOTAL_TIMEOUT_SECONDS = 50.0


@dataclass(frozen=True)
class PhotoExhibit:
    """A photo as the dossier shows it: the original, or a copy if that has metadata."""

    original: Photo
    # None if the photo has metadata and no copy could be rendered.
    content: bytes | None
    media_type: str

    @property
    def sha256(self) -> str | None:
        """The checksum of `content`."""
        return None if self.content is None else hashlib.sha256(self.content).hexdigest()


@dataclass(frozen=True)
class AttachmentExhibit:
    """An attachment's content, and its first pages. `raster` is None if rendering failed."""

    original: Attachment
    content: bytes
    raster: Raster | None


class ExhibitLoader:
    """Loads the files of one dossier. Rendering stops after `TOTAL_TIMEOUT_SECONDS`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._deadline = time.monotonic() + TOTAL_TIMEOUT_SECONDS
        # The checksums of the files that could not be rendered so far.
        self.unrendered_checksums: list[str] = []

    def iter_photos(self, photos: Iterable[Photo]) -> Iterator[PhotoExhibit]:
        """Yield each of `photos` without metadata."""
        for photo in photos:
            content = fetch_content(self._connection, photo.id)
            if has_metadata(content, photo.media_type):
                raster = self._rasterize(photo.sha256, content, "photo")
                yield PhotoExhibit(photo, raster.images[0] if raster else None, "image/jpeg")
            else:
                yield PhotoExhibit(photo, content, photo.media_type)

    def iter_attachments(self, attachments: Iterable[Attachment]) -> Iterator[AttachmentExhibit]:
        """Yield each of `attachments` with up to `MAX_PRINTED_PAGE_COUNT` rendered pages."""
        for attachment in attachments:
            content = fetch_content(self._connection, attachment.id)
            raster = self._rasterize(attachment.sha256, content, "pdf")
            yield AttachmentExhibit(attachment, content, raster)

    def _rasterize(
        self, sha256: str, content: bytes, kind: Literal["pdf", "photo"]
    ) -> Raster | None:
        check_cancelled()
        timeout = min(rasterization.TIMEOUT_SECONDS, self._deadline - time.monotonic())
        try:
            return rasterization.rasterize_file(content, kind, MAX_PRINTED_PAGE_COUNT, timeout)
        except RasterizationError:
            self.unrendered_checksums.append(sha256)
            return None
