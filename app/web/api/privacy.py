"""Routes for exporting and erasing one customer's data."""

from fastapi import Response

from app.operations.privacy.export import export_customer
from app.operations.privacy.schemas import ErasureRequest
from app.platform.auth.roles import ADMIN_ROLES
from app.platform.jobs.queue import submit_job
from app.platform.jobs.schemas import Job
from app.records.common.customer_keys import get_customer_no
from app.web.http.dependencies import Snapshot, Transaction
from app.web.http.downloads import build_file_download
from app.web.http.policy import RoutePolicy
from app.web.http.routing import create_authorized_router

router = create_authorized_router("privacy")
ZIP_MEDIA_TYPE = "application/zip"


@router.get(
    "/customers/{customer_id:path}/export",
    operation_id="export_customer_data",
    response_class=Response,
    responses={200: {"content": {ZIP_MEDIA_TYPE: {}}}},
)
@RoutePolicy(ADMIN_ROLES, audit="export")
def export_customer_data(snapshot: Snapshot, customer_id: str) -> Response:
    """Download a ZIP of all data on a customer: `data.json`, and their inspections' photos."""
    return build_file_download(
        "customer.zip", ZIP_MEDIA_TYPE, lambda path: export_customer(snapshot, customer_id, path)
    )


@router.post("/customers/{customer_id:path}/erase", operation_id="erase_customer", status_code=202)
@RoutePolicy(ADMIN_ROLES, audit="write")
def erase_customer(connection: Transaction, customer_id: str) -> Job:
    """Queue the irreversible erasure of a customer. Each of their leads leaves a tombstone."""
    request = ErasureRequest(customer_no=get_customer_no(connection, customer_id))
    return submit_job(connection, "erasure", request)
