"""The route for results across campaigns."""

from typing import Annotated

from fastapi import Query, Response
from pydantic import Field

from app.platform.auth.roles import READER_ROLES
from app.reporting.programme_results import service
from app.reporting.programme_results.export import build_results_table
from app.reporting.programme_results.schemas import ProgrammeRequest, ProgrammeResults
from app.web.http.dependencies import Snapshot
from app.web.http.downloads import FILE_RESPONSES, FileFormat, build_table_download
from app.web.http.policy import RoutePolicy
from app.web.http.routing import create_authorized_router

router = create_authorized_router("campaigns")


class ProgrammeQuery(ProgrammeRequest):
    """The request and the format of its response."""

    format: FileFormat = Field("json", description="Any other than `json` has a row per group.")


@router.get(
    "/results",
    operation_id="get_programme_results",
    response_model=ProgrammeResults,
    responses=FILE_RESPONSES,
)
@RoutePolicy(READER_ROLES, audit="export", regions="scoped")
def get_programme_results(
    snapshot: Snapshot, query: Annotated[ProgrammeQuery, Query()]
) -> ProgrammeResults | Response:
    """Return inspections, hit rate, energy, money and cost of all campaigns, and by group."""
    results = service.get_programme_results(snapshot, query)
    if query.format == "json":
        return results
    return build_table_download(f"results-{query.by}", query.format, [build_results_table(results)])
