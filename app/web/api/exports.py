"""Routes for exporting records, features and SHAP values as a file."""

from typing import Annotated

from fastapi import Query, Response

from app.db.database import Database
from app.modeling.scoring.exports import ModelExportName, export_model_rows
from app.modeling.scoring.schemas import ScoringOptions
from app.platform.auth.roles import READER_ROLES
from app.records.common.types import ExportableName
from app.records.exports import service
from app.web.http.dependencies import Db, Snapshot
from app.web.http.downloads import FILE_RESPONSES, FileFormat, build_table_download
from app.web.http.policy import RoutePolicy
from app.web.http.routing import create_authorized_router

router = create_authorized_router("exports")


class ModelExportRequest(ScoringOptions):
    """The options of a score run, and the format of the file."""

    format: FileFormat = "csv"


@router.get("/exports/features", operation_id="export_features", responses=FILE_RESPONSES)
@RoutePolicy(READER_ROLES, audit="export")
def export_features(database: Db, request: Annotated[ModelExportRequest, Query()]) -> Response:
    """Download each customer's values of the features that the model reads."""
    return _build_model_download(database, "features", request)


@router.get("/exports/shap", operation_id="export_shap_values", responses=FILE_RESPONSES)
@RoutePolicy(READER_ROLES, audit="export")
def export_shap_values(database: Db, request: Annotated[ModelExportRequest, Query()]) -> Response:
    """Download each customer's SHAP values. With `base_value`, they sum to the score's log-odds."""
    return _build_model_download(database, "shap", request)


@router.get("/exports/{record}", operation_id="export_records", responses=FILE_RESPONSES)
@RoutePolicy(READER_ROLES, audit="export", regions="scoped")
def export_records(
    snapshot: Snapshot, record: ExportableName, format: FileFormat = "csv", history: bool = False
) -> Response:
    """Download the current records, or with `history` every version of them."""
    return build_table_download(
        record, format, service.export_records(snapshot, record, history=history)
    )


def _build_model_download(
    database: Database, name: ModelExportName, request: ModelExportRequest
) -> Response:
    with database.snapshot() as snapshot:
        batches = export_model_rows(database, snapshot, name, request)
        return build_table_download(name, request.format, batches)
