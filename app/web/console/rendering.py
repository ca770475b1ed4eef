"""Route policies, template rendering and Jinja filters shared by all console pages."""

from datetime import UTC, date, datetime
from typing import Any
from urllib.parse import quote, urlencode

from babel import Locale
from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, PackageLoader, PrefixLoader
from sqlalchemy import Connection

from app.core.clock import get_time_zone, get_today
from app.platform.auth.roles import ANALYST_ROLES, OFFICE_ROLES, READER_ROLES
from app.platform.auth.schemas import ApiKey
from app.platform.sessions.service import derive_csrf_token
from app.records.readings.segments import list_utilities
from app.reporting.campaign_reports.html import create_template_environment
from app.reporting.field_names import CUSTOMER_FIELD_NAMES, INSPECTION_FIELD_NAMES, UTILITY_NAMES
from app.web.console import code_names
from app.web.console.script_messages import load_script_messages
from app.web.http.cookies import get_session_token
from app.web.http.policy import RoutePolicy
from app.web.http.routing import AuthorizedRoute
from models.core.types import Utility
from models.i18n.formats import format_value
from models.i18n.language import LANGUAGES
from models.i18n.translation import gettext

CONSOLE_PATH = "/console"
# For a page about all regions.
OFFICE_POLICY = RoutePolicy(READER_ROLES, audit="none")
REGIONAL_POLICY = RoutePolicy(READER_ROLES, audit="none", regions="scoped")
# As in the API, reading customer data is audited.
CUSTOMER_DATA_POLICY = RoutePolicy(READER_ROLES, audit="export", regions="scoped")


def create_page_router() -> APIRouter:
    """Create a router whose routes enforce their `route_policy`."""
    return APIRouter(route_class=AuthorizedRoute)


def render_template(request: Request, template: str, **context: Any) -> HTMLResponse:
    """Render `template` with `context`, the caller and the session's CSRF token."""
    caller = getattr(request.state, "key", None)
    session_token = get_session_token(request)

    def build_page_url(**changes: object) -> str:
        """Return this page's relative URL with `changes` to its query. None drops a key."""
        query = {**request.query_params, **changes}
        return f"?{urlencode({name: value for name, value in query.items() if value is not None})}"

    html = _templates.get_template(template).render(
        caller=caller,
        can_write=caller is not None and caller.role in OFFICE_ROLES,
        is_regional=caller is not None and caller.regions is not None,
        is_analyst=caller is not None and caller.role in ANALYST_ROLES,
        csrf_token=derive_csrf_token(session_token) if session_token else "",
        build_page_url=build_page_url,
        **context,
    )
    return HTMLResponse(html)


def resolve_utility(
    connection: Connection, requested: Utility | None
) -> tuple[Utility, list[Utility]]:
    """Return `requested` or a default utility, and the utilities that have readings."""
    utilities = list_utilities(connection)
    return requested or next(iter(utilities), "electricity"), utilities


def is_key_active(key: ApiKey) -> bool:
    """Return whether `key` is neither revoked, suspended nor expired."""
    return not (key.revoked_at or key.suspended_at) and key.expires_at > datetime.now(UTC)


def _format_date(day: date | str) -> str:
    """Format a date, or an ISO date string, with non-breaking spaces."""
    day = date.fromisoformat(day) if isinstance(day, str) else day
    return format_value(day, "short_day").replace(" ", "\N{NO-BREAK SPACE}")


def _format_cell(value: object) -> str:
    """Format the value of a record's field or attribute. An integer may be a code or a year."""
    if isinstance(value, bool):
        return gettext("Yes") if value else gettext("No")
    if isinstance(value, date):
        return _format_date(value)
    return format_value(round(value, 5), ",.15g") if isinstance(value, float) else str(value)


def _format_timestamp(timestamp: datetime) -> str:
    local = timestamp.astimezone(get_time_zone())
    return f"{_format_date(local)}, {local:%H:%M}"


_templates = create_template_environment(
    ChoiceLoader(
        [
            PackageLoader("app.web.console"),
            PrefixLoader({"reports": PackageLoader("app.reporting.campaign_reports")}),
        ]
    )
)
_templates.tests.update(active_key=is_key_active)
_templates.filters.update(
    encode_path_segment=lambda text: quote(text, safe=""),
    format_cell=_format_cell,
    format_date=_format_date,
    format_timestamp=_format_timestamp,
)
_templates.globals.update(
    language_names={code: str(Locale(code).display_name).capitalize() for code in LANGUAGES},
    get_today=get_today,
    field_names=CUSTOMER_FIELD_NAMES,
    inspection_field_names=INSPECTION_FIELD_NAMES,
    case_status_names=code_names.CASE_STATUS_NAMES,
    role_names=code_names.ROLE_NAMES,
    section_names=code_names.SECTION_NAMES,
    status_names=code_names.STATUS_NAMES,
    utility_names=UTILITY_NAMES,
    load_script_messages=load_script_messages,
)
