"""The console sub-application, with its security headers and error pages."""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles

from app.core.errors import UnauthenticatedError
from app.platform.sessions.service import SIGN_IN_PATH
from app.web.console import (
    back_bills,
    campaigns,
    cases,
    customers,
    field_app,
    imports,
    jobs,
    losses,
    models,
    oracle_rules,
    outcomes,
    overview,
    premises_matching,
    programme_results,
    review,
    schedules,
    sign_in,
    single_sign_on,
    statuses,
    targeting,
)
from app.web.console.rendering import CONSOLE_PATH, render_template
from app.web.http.error_handlers import add_error_handlers

CallNext = Callable[[Request], Awaitable[Response]]
FORWARDED_ERROR_HEADERS = ("Allow", "Retry-After")
PAGE_MODULES = (
    sign_in,
    overview,
    imports,
    campaigns,
    customers,
    models,
    jobs,
    review,
    outcomes,
    cases,
    back_bills,
    premises_matching,
    programme_results,
    losses,
    targeting,
    statuses,
    schedules,
    oracle_rules,
    field_app,
)


def mount_console(app: FastAPI) -> None:
    """Mount the console on `app` at `CONSOLE_PATH`, and redirect `/` to it."""
    console = FastAPI(openapi_url=None)
    console.state = app.state
    add_error_handlers(console)
    for exception_type, handler in list(console.exception_handlers.items()):
        console.add_exception_handler(exception_type, partial(_render_error, handler))
    for module in PAGE_MODULES:
        console.include_router(module.router)
    console.include_router(sign_in.public_router)
    console.include_router(single_sign_on.public_router)
    console.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    headers = _build_security_headers(app.state.settings.tile_url)

    @console.middleware("http")
    async def add_headers(request: Request, call_next: CallNext) -> Response:
        response = await call_next(request)
        is_static = request.url.path.startswith(f"{CONSOLE_PATH}/static/")
        response.headers.update(
            headers | {"Cache-Control": "no-cache" if is_static else "no-store"}
        )
        return response

    app.mount(CONSOLE_PATH, console)
    app.add_api_route("/", lambda: RedirectResponse(f"{CONSOLE_PATH}/"), include_in_schema=False)


def _build_security_headers(tile_url: str | None) -> dict[str, str]:
    tile_url_parts = urlsplit(tile_url or "")
    tile_source = (
        f" {tile_url_parts.scheme}://{tile_url_parts.netloc.replace('{s}', '*')}"
        if tile_url
        else ""
    )
    return {
        "Content-Security-Policy": (
            f"default-src 'self'; img-src 'self' data:{tile_source}; object-src 'none'; "
            "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
        ),
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "strict-origin",
        "Service-Worker-Allowed": field_app.SERVICE_WORKER_SCOPE,
    }


async def _render_error(
    handler: Callable[..., Any], request: Request, error: Exception
) -> Response:
    """Return `handler`'s problem document, as an HTML page if the client accepts HTML."""
    problem: Response = await handler(request, error)
    if "text/html" not in request.headers.get("accept", ""):
        return problem
    # Redirect even over the rate limit, so that a user with an expired session can sign in.
    if isinstance(error, UnauthenticatedError):
        target = f"{request.url.path}?{request.url.query}".rstrip("?")
        return RedirectResponse(f"{SIGN_IN_PATH}?{urlencode({'next': target})}", 303)
    page = render_template(request, "problem.html", problem=json.loads(bytes(problem.body)))
    page.status_code = problem.status_code
    page.headers.update(
        {name: problem.headers[name] for name in FORWARDED_ERROR_HEADERS if name in problem.headers}
    )
    return page
