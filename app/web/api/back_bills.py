"""Routes for back-bills, their acceptance and their settings."""

from functools import partial
from typing import Annotated

from fastapi import Query

from app.platform.auth.roles import ANALYST_ROLES, READER_ROLES
from app.reporting.back_bills import service, settings
from app.reporting.back_bills.schemas import (
    AcceptanceRequest,
    BackBill,
    BackBillAcceptance,
    BackBillQuery,
)
from app.web.http.dependencies import Audit, Db, Snapshot, Transaction
from app.web.http.policy import RoutePolicy
from app.web.http.routing import create_authorized_router
from models.back_billing.schemas import BackBillSettings
from models.core.types import Utility

router = create_authorized_router("back-bills")


@router.get("/inspections/{key:path}/back-bill", operation_id="get_back_bill")
@RoutePolicy(READER_ROLES, audit="export", regions="scoped")
def get_back_bill(
    database: Db, snapshot: Snapshot, key: str, query: Annotated[BackBillQuery, Query()]
) -> BackBill:
    """Calculate the back-bill of a confirmed loss by every method. It stores nothing."""
    return service.get_back_bill(database, snapshot, key, query)


@router.post("/inspections/{key:path}/back-bill/accept", operation_id="accept_back_bill")
@RoutePolicy(ANALYST_ROLES, audit="manual", regions="scoped")
def accept_back_bill(
    audit: Audit, connection: Transaction, key: str, acceptance: AcceptanceRequest
) -> BackBillAcceptance:
    """Store a back-bill unchanged, and write its energy to `recovered`. Idempotent.

    A 409 if the calculation no longer has this `checksum`.
    """
    accept = partial(service.accept_back_bill, audit.database, actor=audit.key.name)
    return audit.run_write(accept, {"connection": connection, "key": key, "request": acceptance})


@router.get("/back-bill-settings", operation_id="list_back_bill_settings")
@RoutePolicy(READER_ROLES, audit="none", regions="scoped")
def list_back_bill_settings(snapshot: Snapshot) -> dict[Utility, BackBillSettings]:
    """Return the back-bill settings by utility."""
    return settings.list_settings(snapshot)


@router.put("/back-bill-settings/{utility}", operation_id="set_back_bill_settings")
@RoutePolicy(ANALYST_ROLES, audit="write")
def set_back_bill_settings(
    connection: Transaction, utility: Utility, new_settings: BackBillSettings
) -> BackBillSettings:
    """Replace the back-bill settings of a utility. An omitted one takes its default."""
    return settings.set_settings(connection, utility, new_settings)
