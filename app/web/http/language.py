"""The choice of a request's language."""

from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.core.errors import InvalidInputError
from app.web.http.error_handlers import build_problem_response
from models.i18n.audience import Audience, use_audience
from models.i18n.language import LANGUAGES, validate_language

LANGUAGE_COOKIE = "meterhound_language"
_COOKIE_ATTRIBUTES = "Path=/; Max-Age=31536000; SameSite=Lax; HttpOnly"
LANGUAGE_PARAMETER = {
    "name": "language",
    "in": "query",
    "required": False,
    "description": "The language of reasons, reports and messages. By default that of "
    "`Accept-Language`, else the service's.",
    "schema": {"type": "string", "enum": list(LANGUAGES)},
}


class LanguageMiddleware:
    """Runs a request in the language of `?language=`, the cookie or `Accept-Language`.

    `cookie_prefix` is the console's path. `?language=` there also sets the cookie.
    `request.state.explicit_language` is the language of `?language=`, or None.
    """

    def __init__(self, app: ASGIApp, default_language: str, cookie_prefix: str) -> None:
        self._app = app
        self._default_language = default_language
        self._cookie_prefix = cookie_prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Handle one ASGI connection."""
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope)
        try:
            language = _negotiate_language(request) or self._default_language
        except ValueError as error:
            response = build_problem_response(InvalidInputError(f"{error}."), {})
            await response(scope, receive, send)
            return

        request.state.explicit_language = language if request.query_params.get("language") else None
        added_headers = [(b"vary", b"Accept-Language")]
        if "language" in request.query_params:
            # Routes refuse a parameter that they do not declare.
            query = request.url.remove_query_params("language").query
            scope["query_string"] = query.encode()
            if scope["path"].startswith(self._cookie_prefix):
                cookie = f"{LANGUAGE_COOKIE}={language}; {_COOKIE_ATTRIBUTES}"
                added_headers.append((b"set-cookie", cookie.encode()))

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *added_headers]
                MutableHeaders(scope=message).setdefault("content-language", language)
            await send(message)

        # Only the console's scripts send the CSRF header.
        is_console = (
            scope["path"].startswith(self._cookie_prefix) or "x-csrf-token" in request.headers
        )
        with use_audience(Audience(language, is_console)):
            await self._app(scope, receive, send_with_headers)


def _negotiate_language(request: Request) -> str | None:
    """Return the caller's preferred language. Only an unknown `?language=` is a `ValueError`."""
    if requested := request.query_params.get("language"):
        return validate_language(requested)
    preferences = [(2.0, request.cookies.get(LANGUAGE_COOKIE, ""))]
    for item in request.headers.get("accept-language", "").split(","):
        tag, _, weight = item.replace(" ", "").partition(";q=")
        with suppress(ValueError):
            preferences.append((float(weight or 1), tag))
    for quality, tag in sorted(preferences, key=lambda preference: -preference[0]):
        if quality > 0:
            with suppress(ValueError):
                return validate_language(tag)
    return None
