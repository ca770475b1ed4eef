"""Wrappers of a GET route's handler that wait on the event loop, without a thread."""

import asyncio
from collections.abc import Callable, Coroutine
from threading import Event
from typing import Any

from fastapi import Request, Response

from app.core.cancellation import WorkCancelledError, cancellation_event
from app.core.errors import PendingError

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

PENDING_TIMEOUT_SECONDS = 30.0
# The status that nginx logs. It reaches only the log and the metrics.
CLIENT_CLOSED_REQUEST = 499


def cancel_on_disconnect(handle: Handler) -> Handler:
    """Make `check_cancelled` raise in the endpoint once the client has disconnected."""

    async def wait_for_disconnect(request: Request, disconnected: Event) -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        disconnected.set()

    async def handle_while_connected(request: Request) -> Response:
        with cancellation_event.set(disconnected := Event()):
            watcher = asyncio.create_task(wait_for_disconnect(request, disconnected))
            try:
                return await handle(request)
            except WorkCancelledError:
                return Response(status_code=CLIENT_CLOSED_REQUEST)
            finally:
                watcher.cancel()

    return handle_while_connected


def retry_after_pending(handle: Handler) -> Handler:
    """Run the endpoint again once the background work that it depends on has finished."""

    async def handle_with_retry(request: Request) -> Response:
        try:
            return await handle(request)
        except PendingError as pending:
            await request.state.release_slot()
            try:
                await asyncio.wait_for(asyncio.wrap_future(pending.future), PENDING_TIMEOUT_SECONDS)
            except TimeoutError:
                raise pending from None
        return await handle(request)

    return handle_with_retry
