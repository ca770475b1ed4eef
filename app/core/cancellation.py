"""Cooperative cancellation of synchronous work whose result is no longer needed."""

from contextvars import ContextVar
from threading import Event

cancellation_event: ContextVar[Event | None] = ContextVar("cancellation_event", default=None)


class WorkCancelledError(Exception):
    """The work was abandoned because `cancellation_event` was set."""


def check_cancelled() -> None:
    """Raise `WorkCancelledError` if this context's `cancellation_event` is set."""
    if (event := cancellation_event.get()) and event.is_set():
        raise WorkCancelledError
