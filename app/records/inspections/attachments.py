"""Storing and reading the PDF attachments of inspections."""

import re
from uuid import UUID

from sqlalchemy import Connection

from app.core.errors import InvalidInputError, TooLargeError
from app.core.rasterization import RasterizationError, rasterize_file
from app.records.inspections.evidence_files import FileStore
from app.records.inspections.lookup import lock_record, resolve_key
from app.records.inspections.schemas import Attachment
from models.i18n.translation import TranslatedNames, gettext, gettext_noop

PDF_MEDIA_TYPE = "application/pdf"
MAX_ATTACHMENT_MB = 10
MAX_ATTACHMENT_BYTES = MAX_ATTACHMENT_MB * 2**20
MAX_ATTACHMENTS_PER_INSPECTION = 10
# Removed attachments stay stored, so they need a limit too.
MAX_STORED_ATTACHMENTS_PER_INSPECTION = 2 * MAX_ATTACHMENTS_PER_INSPECTION
MAX_FILE_STEM_LENGTH = 100
_FAILURE_MESSAGES = TranslatedNames(
    encrypted=gettext_noop("This PDF needs a password. Attach a copy that has none."),
    unreadable=gettext_noop("This PDF is damaged, or too complex to open. Attach another copy."),
    timeout=gettext_noop("This PDF takes too long to open. Attach a simpler copy."),
)
_STORE = FileStore(Attachment, [PDF_MEDIA_TYPE])


def add_attachment(
    connection: Connection, key: str, content: bytes, file_name: str, added_by: str
) -> tuple[Attachment, bool]:
    """Attach a PDF to the inspection `key` once, and return it and whether it was absent."""
    inspection_uuid = resolve_key(connection, key).id
    # Before the lock, since this can take seconds.
    _validate_pdf(content)
    lock_record(connection, inspection_uuid)
    return _STORE.add_file(
        connection,
        inspection_uuid,
        content,
        {
            "media_type": PDF_MEDIA_TYPE,
            "added_by": added_by,
            "file_name": normalize_file_name(file_name),
        },
        max_count=MAX_ATTACHMENTS_PER_INSPECTION,
        max_stored_count=MAX_STORED_ATTACHMENTS_PER_INSPECTION,
        limit_message=gettext(
            "This inspection already has the maximum of {limit} attachments, or {stored_limit} "
            "with the removed ones.",
            limit=MAX_ATTACHMENTS_PER_INSPECTION,
            stored_limit=MAX_STORED_ATTACHMENTS_PER_INSPECTION,
        ),
    )


def list_attachments(
    connection: Connection, inspection_uuid: UUID, *, include_removed: bool = False
) -> list[Attachment]:
    """List the metadata of an inspection's attachments, oldest first."""
    return _STORE.list_files(connection, [inspection_uuid], include_removed=include_removed)


def get_attachment(connection: Connection, attachment_id: UUID) -> Attachment:
    """Return the metadata of an attachment, even a removed one, or raise `NotFoundError`."""
    message = gettext("There is no attachment {attachment_id}.", attachment_id=attachment_id)
    return _STORE.get_metadata(connection, attachment_id, message)


def normalize_file_name(file_name: str) -> str:
    """Return the printable characters of the last path component, with the extension `.pdf`."""
    base_name = "".join(filter(str.isprintable, re.split(r"[/\\]", file_name)[-1]))
    stem = re.sub(r"(?i)\.pdf$", "", base_name.strip())[:MAX_FILE_STEM_LENGTH].strip(" .")
    return f"{stem or 'attachment'}.pdf"


def _validate_pdf(content: bytes) -> None:
    """Raise an error unless `content` is a PDF within the size limit whose first page renders."""
    if len(content) > MAX_ATTACHMENT_BYTES:
        raise TooLargeError(
            gettext("An attachment may have {limit} MB at most.", limit=MAX_ATTACHMENT_MB)
        )
    if not content.startswith(b"%PDF-"):
        raise InvalidInputError(gettext("An attachment must be a PDF. This file's content is not."))
    try:
        rasterize_file(content, "pdf")
    except RasterizationError as error:
        raise InvalidInputError(_FAILURE_MESSAGES[error.failure]) from error
