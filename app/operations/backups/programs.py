"""Locating `pg_dump` and `pg_restore`, and reporting their failures."""

from pathlib import Path

from sqlalchemy import Connection

from app.core.errors import MeterhoundError
from app.core.settings import Settings
from app.db.dataframes import get_driver_connection
from app.db.embedded.binaries import find_client_binaries


def find_program(settings: Settings, connection: Connection, name: str) -> Path:
    """Return the path of the client program `name`, of the server's major version."""
    major_version = get_driver_connection(connection).info.server_version // 10_000
    return find_client_binaries(settings.postgres_bin, major_version) / name


def check_exit_status(program: Path, status: int, stderr: bytes) -> None:
    """Raise `MeterhoundError` with the first line of `stderr` unless `status` is 0."""
    if status:
        cause = stderr.decode(errors="replace").strip().partition("\n")[0]
        raise MeterhoundError(cause or f"{program.name} ended with status {status}.")
