"""Routes for scoring customers."""

from typing import Annotated

from fastapi import Query, Request, Response

from app.modeling.scoring import service
from app.modeling.scoring.schemas import CustomerScore, ScoringOptions, ScoringRequest
from app.platform.auth.roles import OFFICE_ROLES, READER_ROLES
from app.platform.jobs.queue import submit_job
from app.platform.jobs.schemas import Job
from app.web.http.body_limits import MAX_LIST_BODY_BYTES
from app.web.http.dependencies import Db, Snapshot, Transaction
from app.web.http.downloads import FILE_RESPONSES, FileFormat, build_table_download
from app.web.http.policy import RoutePolicy
from app.web.http.routing import create_authorized_router

router = create_authorized_router("scores")


@router.get("/customers/{customer_id:path}/score", operation_id="score_customer")
@RoutePolicy(READER_ROLES, audit="none", regions="scoped")
def score_customer(
    request: Request, database: Db, customer_id: str, options: Annotated[ScoringOptions, Query()]
) -> CustomerScore:
    """Compute one customer's score and reasons, which equal those of a score run."""
    return service.score_customer(database, request.app.state.settings, customer_id, options)


@router.post("/scores", operation_id="score_customers", status_code=202)
@RoutePolicy(OFFICE_ROLES, audit="write", max_body_bytes=MAX_LIST_BODY_BYTES)
def score_customers(connection: Transaction, request: ScoringRequest | None = None) -> Job:
    """Queue a score run. Its result has `run_id`."""
    return submit_job(connection, "scoring", request or ScoringRequest())


@router.get("/scores/{run_id}", operation_id="get_scores", responses=FILE_RESPONSES)
@RoutePolicy(READER_ROLES, audit="export")
def get_scores(snapshot: Snapshot, run_id: int, format: FileFormat = "json") -> Response:
    """Download the scores of a run."""
    return build_table_download(f"scores-{run_id}", format, service.export_scores(snapshot, run_id))
