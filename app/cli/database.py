"""Database access for commands. Each context manager writes the audit entry on success."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from app.cli.audit import get_system_user, unaudited_invocation
from app.core.settings import Settings
from app.db.database import Database
from app.db.migrations import open_database
from app.operations.audit.events import AuditEvent
from app.operations.audit.service import record_events


@contextmanager
def open_command_database() -> Iterator[Database]:
    """Open the configured database, and audit the command when the block succeeds."""
    with open_database(Settings()) as database:
        yield database
        commit_audit_entry(database)


@contextmanager
def open_command_transaction() -> Iterator[Connection]:
    """Open a transaction that commits the block's changes and the audit entry together."""
    with open_database(Settings()) as database, database.transaction() as connection:
        yield connection
        write_audit_entry(connection)


def write_audit_entry(connection: Connection) -> None:
    """Write the running command's audit entry in this transaction, if it is still due."""
    if invocation := unaudited_invocation.get():
        event = AuditEvent(get_system_user(), invocation.action, invocation.arguments)
        record_events(connection, [event])
        unaudited_invocation.set(None)


def commit_audit_entry(database: Database) -> None:
    """Write the running command's audit entry in a separate transaction, if it is still due."""
    if unaudited_invocation.get():
        with database.transaction() as connection:
            write_audit_entry(connection)
