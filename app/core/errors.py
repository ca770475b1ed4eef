"""Errors that a user can act on. Each message states the cause and the remedy."""

from concurrent.futures import Future
from http import HTTPStatus
from typing import Any

from models.i18n.translation import gettext


class MeterhoundError(Exception):
    """The base class. `status` is the HTTP status, and `extensions` are extra response fields."""

    status = 500

    def __init__(self, detail: str, **extensions: Any) -> None:
        super().__init__(str(detail))
        self.extensions = extensions

    def to_problem_details(self) -> dict[str, Any]:
        """Return the error as an RFC 9457 problem details object."""
        title = HTTPStatus(self.status).phrase
        return {"title": title, "status": self.status, "detail": str(self), **self.extensions}


class UnauthenticatedError(MeterhoundError):
    """The request has no valid credentials."""

    status = 401


class MissingCredentialsError(UnauthenticatedError):
    """The request has neither a key nor a session."""


class ForbiddenError(MeterhoundError):
    """The caller is not authorized for this operation."""

    status = 403


class NotFoundError(MeterhoundError):
    """The requested resource does not exist."""

    status = 404


class ConflictError(MeterhoundError):
    """The operation conflicts with the stored state."""

    status = 409


class WriteConflictError(ConflictError):
    """A concurrent commit invalidated this transaction. Requests and jobs retry it once."""

    def __init__(self, cause: str) -> None:
        super().__init__(gettext("{cause} Nothing was stored; try again.", cause=cause))


class GoneError(MeterhoundError):
    """The requested position no longer exists, so the caller must start again."""

    status = 410


class TooLargeError(MeterhoundError):
    """An input or an output exceeds a size limit."""

    status = 413


class InvalidInputError(MeterhoundError):
    """An input fails validation."""

    status = 422


class TooManyRequestsError(MeterhoundError):
    """The caller has exceeded a rate limit or a quota."""

    status = 429


class UnavailableError(MeterhoundError):
    """A dependency, such as the database, cannot be used."""

    status = 503


class PendingError(UnavailableError):
    """The result depends on work in another thread. It is available once `future` is done."""

    def __init__(self, detail: str, future: Future[None]) -> None:
        super().__init__(detail)
        self.future = future


class InsufficientStorageError(MeterhoundError):
    """A disk is full."""

    status = 507
