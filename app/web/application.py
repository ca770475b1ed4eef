"""The HTTP application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version

from fastapi import FastAPI
from sqlalchemy import event

from app.core.cancellation import check_cancelled
from app.core.settings import Settings
from app.db.database import Database
from app.web.api.routers import ROUTERS
from app.web.console.application import mount_console
from app.web.console.rendering import CONSOLE_PATH
from app.web.http import api_docs, concurrency
from app.web.http.error_handlers import add_error_handlers
from app.web.http.language import LanguageMiddleware
from app.web.http.metrics import HttpMetrics
from app.web.http.openapi import customize_openapi
from app.web.http.paths import EncodedPathMiddleware
from app.web.http.rate_limits import AUTHENTICATION_FAILURE_RATE, RateLimit
from app.web.http.request_logging import RequestLoggingMiddleware
from app.worker.main import run_worker_loop
from models.i18n.lazy import lazy_gettext

DESCRIPTION = """Tells a utility which customers to inspect for non-technical losses, and why.

Send a key as `Authorization: Bearer KEY`. A long operation returns 202 with a job: poll
`/v1/jobs/{id}`. Each operation's `x-roles` lists the roles that may call it."""


def create_app(
    database: Database | None, *, with_worker: bool, settings: Settings | None = None
) -> FastAPI:
    """Create the API and the console, with an in-process job worker if `with_worker` is set.

    Without a `database`, the application is only good for inspecting its routes and schema.
    """
    app = FastAPI(
        title="Meterhound",
        version=version("meterhound"),
        description=DESCRIPTION,
        docs=api_docs.router,
        lifespan=partial(_run_worker, database) if database and with_worker else None,
    )
    if database:
        app.state.database = database.with_session_settings(**concurrency.SESSION_TIMEOUTS)
        event.listen(
            app.state.database.engine, "before_cursor_execute", lambda *_: check_cancelled()
        )
    app.state.settings = settings = settings or Settings()
    app.state.batchers = {}
    app.state.rate_limit = RateLimit(settings.rate_limit, lazy_gettext("requests with one key"))
    app.state.failure_rate_limits = [
        RateLimit(
            rate, lazy_gettext("requests with an invalid key, session or link from one address")
        )
        for rate in (settings.rate_limit, AUTHENTICATION_FAILURE_RATE)
    ]
    app.state.http_metrics = HttpMetrics()
    app.add_middleware(EncodedPathMiddleware)
    app.add_middleware(
        LanguageMiddleware, default_language=settings.language, cookie_prefix=CONSOLE_PATH
    )
    app.add_middleware(RequestLoggingMiddleware, metrics=app.state.http_metrics)
    add_error_handlers(app)
    customize_openapi(app)
    for router in ROUTERS:
        app.include_router(router)
    api_docs.mount_api_docs_assets(app)
    mount_console(app)
    return app


@asynccontextmanager
async def _run_worker(database: Database, app: FastAPI) -> AsyncIterator[None]:
    worker = asyncio.create_task(run_worker_loop(database, app.state.settings))
    yield
    worker.cancel()
    with suppress(asyncio.CancelledError):
        await worker
