"""Checking and upgrading the database schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from sqlalchemy import Connection, text

from app.core.errors import UnavailableError
from app.core.settings import Settings
from app.db.database import Database, acquire_advisory_lock, connect_database

MIGRATIONS_DIRECTORY = Path(str(files("migrations")))


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    """Connect to the database, and migrate it if it is embedded or empty.

    Any other database with an old schema raises `UnavailableError`: its owner must migrate it.
    """
    with connect_database(settings) as database:
        with database.transaction() as connection:
            revision = get_current_revision(connection)
            if revision != get_head_revision():
                if revision and revision < get_head_revision() and settings.database_url:
                    raise UnavailableError(
                        "The database is from an earlier version of Meterhound. "
                        "Back it up, then run: meterhound migrate"
                    )
                migrate_schema(connection)
        yield database


def migrate_schema(connection: Connection, target_revision: str = "head") -> None:
    """Upgrade the schema to `target_revision`, in the connection's transaction."""
    from alembic import command
    from alembic.config import Config

    acquire_advisory_lock(connection, "migrations")
    if (get_current_revision(connection) or "") > get_head_revision():
        raise UnavailableError("The database is from a later version of Meterhound. Upgrade.")
    if get_current_revision(connection) is None:
        _check_install_privileges(connection)
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
    command.upgrade(config, target_revision)


def _check_install_privileges(connection: Connection) -> None:
    query = text("""
        SELECT quote_ident(current_user), quote_ident(current_database()),
            quote_ident(coalesce(current_schema(), 'public')),
            has_database_privilege(current_database(), 'CREATE'),
            has_schema_privilege(current_schema(), 'CREATE')
    """)
    role, database, schema, may_create_schema, may_create_table = connection.execute(query).one()
    grants = []
    if not may_create_schema:
        grants.append(f"GRANT CREATE ON DATABASE {database} TO {role};")
    if not may_create_table:
        grants.append(f"GRANT USAGE, CREATE ON SCHEMA {schema} TO {role};")
    if grants:
        raise UnavailableError(
            f"The role {role} may not create Meterhound's tables. As the database's owner, run: "
            + " ".join(grants)
        )


def get_current_revision(connection: Connection) -> str | None:
    """Return the schema's Alembic revision, or None if it was never migrated."""
    exists = "SELECT 1 FROM pg_tables WHERE (schemaname, tablename) = (current_schema(), :name)"
    if not connection.scalar(text(exists), {"name": "alembic_version"}):
        return None
    return str(connection.scalar(text("SELECT version_num FROM alembic_version")))


def get_head_revision() -> str:
    """Return the newest revision, from file names: importing Alembic takes a third of a second."""
    return max(path.name[:4] for path in (MIGRATIONS_DIRECTORY / "versions").glob("[0-9]*.py"))
