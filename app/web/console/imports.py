"""Data pages: file upload, import history and the data report."""

from typing import get_args

from fastapi import Request, Response
from pydantic import BaseModel, Field

from app.core.errors import ConflictError
from app.core.file_formats import ARCHIVE_EXTENSIONS, READABLE_EXTENSIONS
from app.ingestion.history import list_imports
from app.ingestion.mappings.editing import apply_controls, format_mapping, read_controls
from app.ingestion.mappings.schemas import parse_mapping
from app.ingestion.mappings.storage import list_mappings
from app.ingestion.schemas import FileProfile, ImportFilter, ImportResult, MappingText
from app.modeling.training.registry import get_active_model_id
from app.platform.auth.roles import OFFICE_ROLES
from app.platform.jobs.service import get_job
from app.records.common.types import ImportableName, RecordName
from app.reporting.data_quality.service import build_data_report
from app.web.console.mapping_form import build_mapping_form
from app.web.console.rendering import OFFICE_POLICY, create_page_router, render_template
from app.web.console.setting_labels import (
    RECORD_LABELS,
    RECORD_NAMES,
    VALUE_TYPE_NAMES,
    label_settings,
)
from app.web.http.body_limits import MEGABYTE
from app.web.http.dependencies import Db, Snapshot
from app.web.http.policy import RoutePolicy
from models.core.types import Utility
from models.i18n.terms import get_term
from models.i18n.translation import gettext

MAX_CONTROL_COUNT = 2000

router = create_page_router()


class MappingEdit(BaseModel):
    """A mapping in TOML, the keys of the page's controls, and the values of those that changed."""

    toml: str
    record: ImportableName
    keys: list[str] = Field(max_length=MAX_CONTROL_COUNT)
    changes: dict[str, str] = Field({}, max_length=1)


class MappingState(MappingText):
    """A mapping in TOML, and the value of each control by key."""

    controls: dict[str, str]


@router.get("/data")
@OFFICE_POLICY
def render_data_page(request: Request, connection: Snapshot, cursor: str | None = None) -> Response:
    """Render the upload form, a page of imported files, and the downloads."""
    return render_template(
        request,
        "data.html",
        records=get_args(ImportableName),
        record_labels=RECORD_LABELS,
        record_names=RECORD_NAMES,
        extensions=READABLE_EXTENSIONS + ARCHIVE_EXTENSIONS,
        mappings=list_mappings(connection),
        exported_records=get_args(RecordName),
        model_utilities={
            utility: get_term(utility)
            for utility in get_args(Utility)
            if get_active_model_id(connection, utility)
        },
        imports=list_imports(connection, ImportFilter(files_only=True, limit=20, cursor=cursor)),
    )


@router.get("/parts/import/{job_id}")
@OFFICE_POLICY
def render_import_fragment(request: Request, connection: Snapshot, job_id: int) -> Response:
    """Render the result or error of a finished import or dry run, with the mapping's controls."""
    job = get_job(connection, job_id)
    if job.kind != "import" or not (job.result or job.error):
        raise ConflictError(gettext("Job {job_id} is not a finished import.", job_id=job_id))
    result = ImportResult.model_validate(job.result) if job.result else None
    error = job.error or {}
    profile = (job.result or error).get("profile")
    return render_template(
        request,
        "parts/import.html",
        result=result,
        error=error,
        label_settings=label_settings,
        record_names=RECORD_NAMES,
        value_type_names=VALUE_TYPE_NAMES,
        get_term=get_term,
        form=profile and build_mapping_form(FileProfile.model_validate(profile), result, error),
    )


@router.post("/data/mapping")
@RoutePolicy(OFFICE_ROLES, audit="none", max_body_bytes=MEGABYTE)
def edit_mapping(edit: MappingEdit) -> MappingState:
    """Return the mapping with `edit.changes` applied, without storing it."""
    mapping = apply_controls(parse_mapping(edit.toml), edit.record, edit.keys, edit.changes)
    return MappingState(
        toml=format_mapping(mapping) if edit.changes else edit.toml,
        controls=read_controls(mapping, edit.record, edit.keys),
    )


@router.get("/data/report")
@OFFICE_POLICY
def render_data_report_page(request: Request) -> Response:
    """Render the page that loads the data report fragment."""
    return render_template(request, "data_report.html")


@router.get("/parts/data-report")
@OFFICE_POLICY
def render_data_report_fragment(request: Request, database: Db) -> Response:
    """Render the data report."""
    return render_template(request, "parts/data_report.html", report=build_data_report(database))
