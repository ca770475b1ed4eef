"""Authenticating a request by its API key or its session cookie."""

import asyncio
from collections.abc import Sequence

from fastapi import Request
from fastapi.security import HTTPBearer
from sqlalchemy import Connection

from app.core.errors import MissingCredentialsError, UnauthenticatedError, UnavailableError
from app.platform.auth.schemas import ApiKey
from app.platform.auth.service import authenticate_keys
from app.platform.sessions.service import authenticate_session
from app.web.http import concurrency, cookies, error_handlers
from app.web.http.request_batching import submit_to_batch

bearer_scheme = HTTPBearer(auto_error=False, description="From `meterhound keys create`.")


async def authenticate_request(request: Request) -> ApiKey:
    """Return the caller's key, or raise `UnauthenticatedError`.

    Lookups are batched, so any number of requests takes one thread and connection per batch type.
    """
    if token := cookies.get_session_token(request):
        cookies.check_csrf_token(request, token)
        lookup = submit_to_batch(request, _authenticate_sessions, token)
    elif credentials := await bearer_scheme(request):
        lookup = submit_to_batch(request, authenticate_keys, credentials.credentials)
    else:
        raise MissingCredentialsError(
            "Send a valid key as 'Authorization: Bearer KEY'. `meterhound keys create` makes one."
        )
    try:
        return await asyncio.wait_for(lookup, concurrency.AUTHENTICATION_TIMEOUT_SECONDS)
    except TimeoutError as error:
        raise UnavailableError(error_handlers.DATABASE_UNAVAILABLE_MESSAGE) from error


def _authenticate_sessions(
    connection: Connection, tokens: Sequence[str]
) -> list[ApiKey | Exception]:
    results: dict[str, ApiKey | Exception] = {}
    for token in set(tokens):
        try:
            results[token] = authenticate_session(connection, token)
        except UnauthenticatedError as error:
            results[token] = error
    return [results[token] for token in tokens]
