"""The page of the loss estimate."""

from fastapi import Request, Response

from app.reporting.losses.notes import describe_balance, format_interval
from app.reporting.losses.schemas import LossRequest
from app.reporting.losses.service import build_loss_report
from app.web.console.rendering import (
    REGIONAL_POLICY,
    create_page_router,
    render_template,
    resolve_utility,
)
from app.web.http.dependencies import Db, Snapshot
from models.core.types import Utility

router = create_page_router()


@router.get("/losses")
@REGIONAL_POLICY
def render_losses_page(
    request: Request, connection: Snapshot, utility: Utility | None = None
) -> Response:
    """Render the page, which then loads the estimate."""
    utility, utilities = resolve_utility(connection, utility)
    return render_template(request, "losses.html", utility=utility, utilities=utilities)


@router.get("/parts/losses")
@REGIONAL_POLICY
def render_losses_fragment(request: Request, database: Db, utility: Utility) -> Response:
    """Render the estimate by region, which may have to update the scores first."""
    query = LossRequest(utility=utility, by="region")
    return render_template(
        request,
        "parts/losses.html",
        report=build_loss_report(database, request.app.state.settings, query),
        describe_balance=describe_balance,
        format_interval=format_interval,
    )
