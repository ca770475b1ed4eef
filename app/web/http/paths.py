"""Matching request paths to routes. An encoded slash is part of an id, and never a separator."""

from urllib.parse import quote, unquote, unquote_to_bytes

from fastapi import Request
from fastapi.routing import iter_route_contexts
from starlette.routing import Match
from starlette.types import ASGIApp, Receive, Scope, Send


class EncodedPathMiddleware:
    """Route on the percent-encoded path. `decode_path_parameters` restores the matched ids."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and b"%" in scope["raw_path"]:
            segments = map(unquote_to_bytes, scope["raw_path"].split(b"/"))
            scope["path"] = "/".join(quote(segment, safe="") for segment in segments)
        await self._app(scope, receive, send)


def decode_path_parameters(scope: Scope) -> None:
    """Percent-decode the path parameters of `scope` in place."""
    scope["path_params"] = {name: unquote(value) for name, value in scope["path_params"].items()}


def list_allowed_methods(request: Request) -> list[str]:
    """Return the methods of all routes that match the path. FastAPI reports only the first's."""
    methods = {
        method
        for route in iter_route_contexts(request.app.routes)
        if route.methods and route.matches(request.scope)[0] != Match.NONE
        for method in route.methods
    }
    return sorted(methods | {"HEAD"} if "GET" in methods else methods)
