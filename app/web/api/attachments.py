"""Routes for the PDF attachments of inspections.

Inspectors have no access, since a notice may state money.
"""

from urllib.parse import quote
from uuid import UUID

from fastapi import Response, UploadFile

from app.platform.auth.roles import OFFICE_ROLES, READER_ROLES
from app.records.inspections import attachments, evidence_files
from app.records.inspections.lookup import resolve_key
from app.records.inspections.schemas import Attachment
from app.web.api.fieldwork import FORM_OVERHEAD_BYTES
from app.web.http.dependencies import Caller, Snapshot, Transaction
from app.web.http.policy import RoutePolicy
from app.web.http.routing import create_authorized_router

router = create_authorized_router("inspections")
# A browser saves such a response. If it shows it anyway, it is in an origin of its own.
INERT_FILE_HEADERS = {
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-store",
}


@router.post(
    "/inspections/{key:path}/attachments",
    operation_id="add_attachment",
    status_code=201,
    responses={200: {"model": Attachment, "description": "It was already stored."}},
)
@RoutePolicy(
    OFFICE_ROLES,
    audit="write",
    max_body_bytes=attachments.MAX_ATTACHMENT_BYTES + FORM_OVERHEAD_BYTES,
    regions="scoped",
)
def add_attachment(
    connection: Transaction, caller: Caller, key: str, file: UploadFile, response: Response
) -> Attachment:
    """Attach a PDF of at most 10 MB to an inspection. It goes into the dossier whole. Idempotent.

    A damaged PDF is refused, as is one that needs a password.
    """
    attachment, is_new = attachments.add_attachment(
        connection, key, file.file.read(), file.filename or "", caller.name
    )
    response.status_code = 201 if is_new else 200
    return attachment


@router.get("/inspections/{key:path}/attachments", operation_id="list_attachments")
@RoutePolicy(READER_ROLES, audit="none", regions="scoped")
def list_attachments(
    snapshot: Snapshot, key: str, include_removed: bool = False
) -> list[Attachment]:
    """List the attachments of an inspection."""
    inspection_uuid = resolve_key(snapshot, key).id
    return attachments.list_attachments(snapshot, inspection_uuid, include_removed=include_removed)


@router.get(
    "/attachments/{attachment_id}",
    operation_id="get_attachment",
    response_class=Response,
    responses={200: {"content": {attachments.PDF_MEDIA_TYPE: {}}}},
)
@RoutePolicy(READER_ROLES, audit="export", regions="scoped")
def get_attachment(snapshot: Snapshot, attachment_id: UUID) -> Response:
    """Download an attachment, as it was uploaded."""
    attachment = attachments.get_attachment(snapshot, attachment_id)
    disposition = f"attachment; filename*=UTF-8''{quote(attachment.file_name, safe='')}"
    return Response(
        evidence_files.fetch_content(snapshot, attachment.id),
        headers=INERT_FILE_HEADERS | {"Content-Disposition": disposition},
        media_type=attachment.media_type,
    )


@router.delete("/attachments/{attachment_id}", operation_id="remove_attachment", status_code=204)
@RoutePolicy(OFFICE_ROLES, audit="write", regions="scoped")
def remove_attachment(connection: Transaction, caller: Caller, attachment_id: UUID) -> None:
    """Remove an attachment from the list and the dossier. It stays readable by id. Idempotent."""
    attachment = attachments.get_attachment(connection, attachment_id)
    evidence_files.remove_file(connection, attachment, caller.name)
