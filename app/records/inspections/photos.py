"""Storing and reading the photos of inspections."""

import re
from uuid import UUID

from sqlalchemy import Connection

from app.core.errors import InvalidInputError, TooLargeError
from app.records.inspections.evidence_files import FileStore, fetch_content
from app.records.inspections.schemas import Photo
from models.i18n.translation import gettext

MAX_PHOTO_MB = 10
MAX_PHOTO_BYTES = MAX_PHOTO_MB * 2**20
MAX_PHOTOS_PER_INSPECTION = 20
# Removed photos stay stored, so they need a limit too.
MAX_STORED_PHOTOS_PER_INSPECTION = 2 * MAX_PHOTOS_PER_INSPECTION
SIGNATURES = {
    "image/jpeg": rb"\xff\xd8\xff",
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/webp": rb"RIFF.{4}WEBP",
}
_STORE = FileStore(Photo, list(SIGNATURES))


def add_photo(
    connection: Connection, inspection_uuid: UUID, content: bytes, added_by: str
) -> tuple[Photo, bool]:
    """Store a photo once, or restore a removed one, and return it and whether it was absent.

    The caller locks the inspection.
    """
    if len(content) > MAX_PHOTO_BYTES:
        raise TooLargeError(
            gettext(
                "A photo may have {limit} MB at most, not {size:,} bytes.",
                limit=MAX_PHOTO_MB,
                size=len(content),
            )
        )
    return _STORE.add_file(
        connection,
        inspection_uuid,
        content,
        {"media_type": _detect_media_type(content), "added_by": added_by},
        max_count=MAX_PHOTOS_PER_INSPECTION,
        max_stored_count=MAX_STORED_PHOTOS_PER_INSPECTION,
        limit_message=gettext(
            "This inspection already has the maximum of {limit} photos, or {stored_limit} "
            "with the removed ones.",
            limit=MAX_PHOTOS_PER_INSPECTION,
            stored_limit=MAX_STORED_PHOTOS_PER_INSPECTION,
        ),
    )


def list_photos(
    connection: Connection, *inspection_uuids: UUID, include_removed: bool = False
) -> list[Photo]:
    """List the metadata of the photos of these inspections, oldest first."""
    return _STORE.list_files(connection, inspection_uuids, include_removed=include_removed)


def get_photo_metadata(connection: Connection, photo_id: UUID) -> Photo:
    """Return the metadata of a photo, even a removed one, or raise `NotFoundError`."""
    message = gettext("There is no photo {photo_id}.", photo_id=photo_id)
    return _STORE.get_metadata(connection, photo_id, message)


def get_photo(connection: Connection, photo_id: UUID) -> tuple[Photo, bytes]:
    """Return the result of `get_photo_metadata`, and the photo's content."""
    return get_photo_metadata(connection, photo_id), fetch_content(connection, photo_id)


def _detect_media_type(content: bytes) -> str:
    for media_type, signature in SIGNATURES.items():
        if re.match(signature, content, re.DOTALL):
            return media_type
    raise InvalidInputError(
        gettext("A photo must be JPEG, PNG or WebP. This file's content is none of them.")
    )
