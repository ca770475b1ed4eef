"""The route for the dossier of a confirmed loss."""

from functools import partial
from typing import Annotated
from uuid import UUID

from fastapi import Depends, Request, Response

from app.platform.auth.roles import READER_ROLES
from app.records.inspections.lookup import get_record, resolve_key
from app.reporting.dossiers.service import build_dossier, write_dossier
from app.web.http.dependencies import Db, Snapshot
from app.web.http.downloads import build_file_download
from app.web.http.policy import RoutePolicy
from app.web.http.routing import create_authorized_router
from models.i18n.language import use_language

router = create_authorized_router("inspections")


def _resolve_inspection_id(snapshot: Snapshot, key: str) -> UUID:
    return resolve_key(snapshot, key).id


InspectionId = Annotated[UUID, Depends(_resolve_inspection_id)]


def _get_customer_id(snapshot: Snapshot, inspection_id: InspectionId) -> str:
    return str(get_record(snapshot, inspection_id)["customer_id"])


@router.get(
    "/inspections/{key:path}/dossier",
    operation_id="get_dossier",
    response_class=Response,
    responses={200: {"content": {"text/html": {}}}},
)
@RoutePolicy(READER_ROLES, audit="export", regions="scoped")
def get_dossier(
    request: Request,
    database: Db,
    snapshot: Snapshot,
    key: str,
    # The audit entry records these two arguments.
    inspection_id: InspectionId,
    customer_id: Annotated[str, Depends(_get_customer_id)],
) -> Response:
    """Download the evidence of a confirmed loss for its customer, as one printable HTML file.

    It is in the service's language, unless `language` is given. `Accept-Language` does not apply,
    since the caller is not its reader.
    """
    dossier = build_dossier(database, snapshot, key)
    language = request.state.explicit_language or request.app.state.settings.language
    with use_language(language):
        write = partial(write_dossier, snapshot=snapshot, dossier=dossier)
        response = build_file_download(f"dossier-{inspection_id}.html", "text/html", write)
    response.headers.update({"Content-Language": language, "Cache-Control": "private, no-store"})
    return response
