"""Request ids, the access log and request metrics."""

import logging
import re
import secrets
import time
from http import HTTPMethod

from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.core.logging_config import current_request_id
from app.web.http.metrics import HttpMetrics

logger = logging.getLogger(__name__)

REQUEST_ID_HEADER = b"x-request-id"
_VALID_REQUEST_ID = re.compile(rb"[\w.:-]{1,128}")
_METHODS = frozenset(HTTPMethod)


def get_route_template(scope: Scope) -> str:
    """Return the matched path template, or `other`. The path itself may contain a customer id."""
    route = scope.get("route")
    return (
        f"{scope.get('root_path', '')}{route.path_format}"
        if isinstance(route, APIRoute)
        else "other"
    )


class RequestLoggingMiddleware:
    """Assign each request an id, log it, and record it in `metrics`."""

    def __init__(self, app: ASGIApp, metrics: HttpMetrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        header = dict(scope["headers"]).get(REQUEST_ID_HEADER, b"")
        request_id = (
            header.decode() if _VALID_REQUEST_ID.fullmatch(header) else secrets.token_hex(16)
        )
        # Not reset, so that the server's traceback has it too. Each request has its own context.
        current_request_id.set(request_id)
        status = 500
        start = time.perf_counter()

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message.get("headers", ()),
                    (REQUEST_ID_HEADER, request_id.encode()),
                ]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        finally:
            self._record_request(scope, status, time.perf_counter() - start)

    def _record_request(self, scope: Scope, status: int, seconds: float) -> None:
        route = get_route_template(scope)
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._metrics.record_request(method, route, status, seconds)
        key = scope.get("state", {}).get("key")
        fields = {"method": method, "route": route, "status": status, "key_id": key and key.id}
        fields["seconds"] = round(seconds, 4)
        level = logging.ERROR if status >= 500 else logging.INFO
        logger.log(level, "request", extra={"fields": fields})
