"""Liveness and readiness probes, which need no key."""

import asyncio
import tempfile
from collections.abc import Sequence
from typing import Literal

import psycopg
from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field
from sqlalchemy import Connection, func, select, text
from sqlalchemy.exc import OperationalError

from app.core.errors import UnavailableError
from app.db.migrations import get_current_revision, get_head_revision
from app.platform.auth.tables import api_keys
from app.platform.jobs.queue import count_live_workers
from app.web.http import error_handlers
from app.web.http.concurrency import acquire_slot
from app.web.http.request_batching import submit_to_batch

PROBE_TIMEOUT_SECONDS = 3.0
PROBE_KILOBYTES = 1024
# A result over `work_mem` goes to a temporary file, which needs no privilege and writes no WAL.
_SPILL_TO_DISK = text("SELECT count(*) FROM unnest(array_fill(repeat('x', 1024), ARRAY[:count]))")

router = APIRouter(tags=["health"])


class Readiness(BaseModel):
    """The response of a successful readiness probe."""

    status: Literal["ok"] = "ok"
    workers: int = Field(description="With 0, only jobs and webhooks are delayed.")


@router.get("/healthz", operation_id="check_alive")
async def check_liveness() -> dict[str, str]:
    """Check that the process responds."""
    return {"status": "ok"}


@router.get("/readyz", operation_id="check_ready", responses={503: error_handlers.PROBLEM_RESPONSE})
async def check_readiness(request: Request) -> Readiness:
    """Check that the server can handle requests.

    A read must get a thread in time, and the temporary directory must have space. The database must
    respond in time, accept writes, have space, and have this version's schema.
    """
    cause = "The server is busy: no thread is free for a read."
    try:
        async with asyncio.timeout(PROBE_TIMEOUT_SECONDS):
            async with acquire_slot("read", check_readiness):
                await run_in_threadpool(lambda: None)
            cause = error_handlers.DATABASE_UNAVAILABLE_MESSAGE
            return await submit_to_batch(request, _run_probes, None)
    except TimeoutError as error:
        raise UnavailableError(cause) from error


def _run_probes(connection: Connection, requests: Sequence[None]) -> list[Readiness]:
    if get_current_revision(connection) != get_head_revision():
        raise UnavailableError("The database's schema is of another version of Meterhound.")
    if connection.scalar(select(func.current_setting("transaction_read_only"))) == "on":
        raise UnavailableError("The database is read-only.")
    # Every authenticated request reads this table.
    connection.execute(select(api_keys.c.id).limit(1))
    _check_database_disk(connection)
    _check_temporary_directory()
    return [Readiness(workers=count_live_workers(connection))] * len(requests)


def _check_database_disk(connection: Connection) -> None:
    connection.execute(text("SET LOCAL work_mem = '64kB'"))
    try:
        connection.execute(_SPILL_TO_DISK, {"count": PROBE_KILOBYTES})
    except OperationalError as error:
        if isinstance(error.orig, psycopg.errors.DiskFull):
            raise UnavailableError("The database's disk is full.") from error
        if isinstance(error.orig, psycopg.errors.ConfigurationLimitExceeded):
            raise UnavailableError("The database's temp_file_limit is below 1 MB.") from error
        raise


def _check_temporary_directory() -> None:
    try:
        with tempfile.TemporaryFile() as file:
            file.write(bytes(PROBE_KILOBYTES * 1024))
    except OSError as error:
        raise UnavailableError(
            f"The temporary directory (TMPDIR) cannot be written: {error.strerror}."
        ) from error
