"""The `serve` command."""

import gc
import socket
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

import uvicorn
from typer import Option

from app.cli.commands.demo import create_demo_credentials, open_demo_database
from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.core.errors import UnavailableError
from app.core.logging_config import configure_json_logging
from app.core.settings import Settings
from app.web.application import create_app


def run_server(
    host: str = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    worker: Annotated[bool, Option(help="Also run jobs.")] = True,
    demo: Annotated[bool, Option("--demo", help="Serve the demo's data, and print a key.")] = False,
) -> Iterator[CommandResult]:
    """Serve the API and the console, with a worker."""
    listener = _open_listener(host, port)
    settings = Settings()
    configure_json_logging(settings.log_level)
    open_selected_database = open_demo_database if demo else open_command_database
    with listener, open_selected_database() as database, suppress(KeyboardInterrupt):
        url_host = f"[{host}]" if ":" in host else host
        url = f"http://{url_host}:{listener.getsockname()[1]}"
        text = f"Serving the console on {url}, and the API's manual on {url}/docs"
        credentials = {}
        if demo:
            credentials = create_demo_credentials(database, url)
            text += f"\nAn admin key for the demo: {credentials['key']}"
            text += f"\nThis link signs you in, once: {credentials['link']}"
        yield CommandResult({"url": url, **credentials}, text)
        app = create_app(database, with_worker=worker, settings=settings)
        # Otherwise each full collection traverses every library's objects while requests wait.
        gc.freeze()
        config = uvicorn.Config(
            app, log_config=None, access_log=False, timeout_graceful_shutdown=20
        )
        uvicorn.Server(config).run([listener])


def _open_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise UnavailableError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error
