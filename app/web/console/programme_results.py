"""The page of results across campaigns."""

from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Query, Request, Response
from pydantic import field_validator
from sqlalchemy import Connection, select

from app.campaigns.tables import campaigns
from app.records.readings.segments import list_utilities
from app.reporting.field_names import UTILITY_NAMES
from app.reporting.programme_results.schemas import (
    UNKNOWN_LOSS_TYPE,
    ProgrammeRequest,
    ProgrammeResults,
)
from app.reporting.programme_results.service import get_programme_results
from app.web.console.code_names import LEAD_SOURCE_NAMES
from app.web.console.rendering import REGIONAL_POLICY, create_page_router, render_template
from app.web.http.dependencies import Snapshot
from models.core.display_names import LOSS_TYPE_NAMES
from models.i18n.formats import format_value
from models.i18n.translation import gettext

router = create_page_router()


class ResultsForm(ProgrammeRequest):
    """The page's filters, of which a form sends the unfilled ones as empty strings."""

    @field_validator("since", "until", "utility", mode="before")
    @classmethod
    def _nullify_empty(cls, value: Any) -> Any:
        return value or None


@router.get("/results")
@REGIONAL_POLICY
def render_results_page(
    request: Request, connection: Snapshot, query: Annotated[ResultsForm, Query()]
) -> Response:
    """Render the totals of all campaigns, and a table of their groups."""
    results = get_programme_results(connection, query)
    return render_template(
        request,
        "programme_results.html",
        results=results,
        group_names=_build_group_names(connection, results),
        utilities=list_utilities(connection),
        api_query=urlencode(query.model_dump(mode="json", exclude_defaults=True)),
    )


def _build_group_names(
    connection: Connection, results: ProgrammeResults
) -> Mapping[str | None, str]:
    """Return the name to show for each group whose value is a code, or null."""
    names: Mapping[str, str] = {}
    null_name = gettext("Not known")
    match results.by:
        case "month":
            months = filter(None, (group.group for group in results.groups))
            names = {
                month: format_value(date.fromisoformat(f"{month}-01"), "short_month")
                for month in months
            }
        case "loss_type":
            names = {code: name.capitalize() for code, name in LOSS_TYPE_NAMES.items()}
            names = {**names, UNKNOWN_LOSS_TYPE: gettext("Not known")}
            null_name = gettext("No loss found")
        case "source":
            names, null_name = LEAD_SOURCE_NAMES, gettext("Outside campaigns")
        case "campaign":
            rows = connection.execute(select(*campaigns.c["id", "name"]))
            names = {str(key): name or gettext("Campaign {id}", id=str(key)) for key, name in rows}
            null_name = gettext("Outside campaigns")
        case "utility":
            names = UTILITY_NAMES
    return dict([(None, null_name), *names.items()])
