"""The Postgres settings that the code relies on: pinned per session, or checked at start."""

from collections.abc import Mapping
from typing import Any

import psycopg

from app.core.errors import UnavailableError
from app.db.embedded.binaries import MIN_POSTGRES_VERSION

CONNECT_OPTIONS: dict[str, Any] = {
    "client_encoding": "utf8",
    "connect_timeout": 10,
    # A connection to a server that has vanished fails after a minute, not after two hours.
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
}
# These override the defaults of the server, the database and the role.
SESSION_SETTINGS = {
    # Bulk transfers parse Postgres's text output.
    "DateStyle": "ISO, YMD",
    "IntervalStyle": "postgres",
    "TimeZone": "UTC",
    "extra_float_digits": "1",
    "standard_conforming_strings": "on",
    "array_nulls": "on",
    "transform_null_equals": "off",
    # A job reports its progress on a second connection, and must then see that write.
    "default_transaction_isolation": "read committed",
    # A job is one transaction, which is idle while models are fitted.
    "idle_in_transaction_session_timeout": "0",
    "idle_session_timeout": "0",
    "transaction_timeout": "0",
    "statement_timeout": "0",
    "lock_timeout": "0",
    # Compiling costs more than it saves on these queries.
    "jit": "off",
}
# Settings that the server's version lacks are skipped. An acknowledged write must be durable,
# but a stricter `synchronous_commit` stays.
_PIN_SETTINGS = """
    SELECT set_config(name, pinned.value, false)
    FROM unnest(%s::text[], %s::text[]) AS pinned (name, value)
    WHERE current_setting(name, true) IS NOT NULL
    UNION ALL
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""


def build_pin_statement(overrides: Mapping[str, str]) -> tuple[bytes, list[list[str]]]:
    """Return the query and parameters that apply `SESSION_SETTINGS` and `overrides`.

    They are set by a statement, since PgBouncer refuses them as startup parameters.
    """
    settings = SESSION_SETTINGS | dict(overrides)
    return _PIN_SETTINGS.encode(), [list(settings), list(settings.values())]


def check_server(url: str) -> None:
    """Raise `UnavailableError` if the server has a property that no session setting can change."""
    with psycopg.connect(url, autocommit=True, **CONNECT_OPTIONS) as connection:
        version = connection.info.server_version // 10_000
        if version < MIN_POSTGRES_VERSION:
            raise UnavailableError(
                f"The server is Postgres {version}, and Meterhound needs "
                f"{MIN_POSTGRES_VERSION} or later."
            )
        ((encoding,),) = connection.execute("SHOW server_encoding")
        if encoding != "UTF8":
            raise UnavailableError(
                f"The database's encoding is {encoding}, and Meterhound needs UTF8. Create one "
                "with: CREATE DATABASE meterhound ENCODING 'UTF8' TEMPLATE template0"
            )
        if _shares_server_sessions(url, connection):
            raise UnavailableError(
                "The database URL leads to a pooler in transaction mode. Meterhound needs session "
                "settings and LISTEN: set PgBouncer's pool_mode = session for this database, or "
                "connect to Postgres directly."
            )


def _shares_server_sessions(url: str, connection: psycopg.Connection[Any]) -> bool:
    """Return whether a pooler gives the server session of an idle client to another one."""
    first_pid = _get_server_pid(connection)
    # A pooler reports a different process id from that of the server session.
    if first_pid == connection.info.backend_pid:
        return False
    with psycopg.connect(url, **CONNECT_OPTIONS) as other:
        # `other` keeps its server session until its transaction ends.
        return _get_server_pid(other) == first_pid or _get_server_pid(connection) != first_pid


def _get_server_pid(connection: psycopg.Connection[Any]) -> int:
    ((pid,),) = connection.execute("SELECT pg_backend_pid()")
    return int(pid)
