"""JSON-lines logging for the server and the worker, without personal data.

An exception's message and a library's log arguments may quote a customer's data. An exception is
therefore logged as its type and stack, and a library's message as its unformatted template. Only a
Postgres connection failure keeps its message.
"""

import logging
import traceback
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import psycopg
from pydantic_core import to_json

current_request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def configure_json_logging(log_level: str) -> None:
    """Send all logs and warnings to standard error as JSON lines. `log_level` is the app's."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("app").setLevel(log_level.upper())
    logging.captureWarnings(True)


class JsonFormatter(logging.Formatter):
    """Formats records as JSON. Meterhound logs event names, with `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        """Return the record as one line of JSON, omitting null fields."""
        template = record.msg if isinstance(record.msg, str) else type(record.msg).__name__
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": template.partition("\n")[0],
            "request_id": current_request_id.get(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            line["errors"] = list(_describe_exception_chain(record.exc_info[1]))
        elif isinstance(record.args, tuple):
            errors = (argument for argument in record.args if isinstance(argument, BaseException))
            line["errors"] = list(_describe_exception_chain(next(errors, None))) or None
        return to_json({name: value for name, value in line.items() if value is not None}).decode()


def _describe_exception_chain(error: BaseException | None) -> Iterator[dict[str, Any]]:
    seen_ids = set()
    while error and id(error) not in seen_ids:
        seen_ids.add(id(error))
        stack = [
            f"{frame.f_globals.get('__name__')}:{line} {frame.f_code.co_name}"
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]
        sqlstate = getattr(error, "sqlstate", None)
        details = {"sqlstate": sqlstate} if sqlstate else {}
        if isinstance(error, psycopg.OperationalError) and (sqlstate or "08").startswith("08"):
            # A connection failure (class 08) quotes no statement and no row.
            details["message"] = str(error).partition("\n")[0]
        yield {"type": type(error).__name__, **details, "stack": stack}
        error = error.__cause__ or error.__context__
