"""The `migrate` command."""

from app.cli.execution import CommandResult
from app.core.settings import Settings
from app.db import migrations
from app.db.database import connect_database


def migrate_database() -> CommandResult:
    """Upgrade the database schema to this version of Meterhound."""
    with connect_database(Settings()) as database, database.transaction() as connection:
        migrations.migrate_schema(connection)
        revision = migrations.get_current_revision(connection)
    return CommandResult({"revision": revision}, f"The schema is at revision {revision}.")
