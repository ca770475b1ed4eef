"""The route for the loss estimate."""

from typing import Annotated

from fastapi import Query, Request

from app.platform.auth.roles import READER_ROLES
from app.reporting.losses.schemas import LossReport, LossRequest
from app.reporting.losses.service import build_loss_report
from app.web.http.dependencies import Db
from app.web.http.policy import RoutePolicy
from app.web.http.routing import create_authorized_router

router = create_authorized_router("losses")


@router.get("/losses", operation_id="get_losses")
@RoutePolicy(READER_ROLES, audit="none", regions="scoped")
def get_losses(
    request: Request, database: Db, query: Annotated[LossRequest, Query()]
) -> LossReport:
    """Estimate the energy and money that are still lost in a year, from random inspections.

    With too few of them, `energy` is null and `inspections_needed` is above 0. The first request
    after a write updates the scores.
    """
    return build_loss_report(database, request.app.state.settings, query)
