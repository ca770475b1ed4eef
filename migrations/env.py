"""The Alembic environment. Meterhound passes a connection; the `alembic` command does not."""

from alembic import context
from sqlalchemy import Connection

from app.core.settings import Settings
from app.db.database import connect_database
from app.db.migrations import get_current_revision, get_head_revision
from app.operations.all_tables import metadata
from app.reporting.sql_views import define_views, detach_views


def run_migrations(connection: Connection) -> None:
    """Run the requested migrations in the connection's transaction and current schema."""
    # Otherwise Alembic could find another application's version table later in the search path.
    schema = connection.exec_driver_sql("SELECT current_schema()").scalar()
    context.configure(connection=connection, target_metadata=metadata, version_table_schema=schema)
    detach_views(connection)
    context.run_migrations()
    if get_current_revision(connection) == get_head_revision():
        define_views(connection)


if shared_connection := context.config.attributes.get("connection"):
    run_migrations(shared_connection)
else:
    with connect_database(Settings()) as database, database.transaction() as new_connection:
        run_migrations(new_connection)
