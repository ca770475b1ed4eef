"""Loading an archive's rows into tables that the migrations build, in the caller's transaction."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from typing import Any

import psycopg
from psycopg import sql
from sqlalchemy import Connection, delete, func, inspect, literal, select

from app.core.errors import ConflictError, InvalidInputError
from app.db import migrations
from app.db.dataframes import get_driver_connection
from app.operations.all_tables import metadata
from app.operations.backups.archive import Archive, Relation, SequenceValue, TableData
from app.platform.jobs import queue
from app.records.changes.feed_tables import feed_log
from app.records.derived.tables import DERIVED_TABLES
from app.reporting.sql_views import VIEW_NAMES, VIEW_SCHEMA, detach_views

# The migrations fill these, so they have rows in a new installation too.
SEEDED_TABLES = ("contract_statuses", "findings", "oracle_rules")
# Pairs of statements: one that removes a foreign key, trigger or index, and one that adds it back.
_DEFERRED_OBJECTS = """
    SELECT format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass, conname),
        format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', conrelid::regclass, conname,
            pg_get_constraintdef(oid))
    FROM pg_constraint WHERE contype = 'f' AND conrelid = ANY(%(tables)s::regclass[])
    UNION ALL
    SELECT format('ALTER TABLE %%s DISABLE TRIGGER %%I', tgrelid::regclass, tgname),
        format('ALTER TABLE %%s ENABLE TRIGGER %%I', tgrelid::regclass, tgname)
    FROM pg_trigger WHERE NOT tgisinternal AND tgrelid = ANY(%(tables)s::regclass[])
    UNION ALL
    SELECT format('DROP INDEX %%s', indexrelid::regclass), pg_get_indexdef(indexrelid)
    FROM pg_index WHERE indrelid = ANY(%(tables)s::regclass[])
    AND indexrelid NOT IN (SELECT conindid FROM pg_constraint)
"""


def load_archive(connection: Connection, archive: Archive) -> list[str]:
    """Load `archive` into an unused database, and migrate it to the newest revision.

    Returns:
        The names of the archive's tables and views that are not Meterhound's, and were skipped.
    """
    if archive.revision > migrations.get_head_revision():
        raise InvalidInputError(
            f"The backup has schema revision {archive.revision}, from a later version of "
            "Meterhound. Upgrade first."
        )
    _check_unused(connection)
    migrations.migrate_schema(connection)
    other_tables = _list_table_names(connection) - {*metadata.tables, "alembic_version"}
    if archive.revision != migrations.get_head_revision():
        _rebuild_schema(connection, archive.revision)
    tables = _list_tables(connection, other_tables)
    _copy_data(get_driver_connection(connection), archive, tables)
    # The migrations' query plans need statistics too.
    _run_on_tables(get_driver_connection(connection), "ANALYZE", tables)
    if archive.revision != migrations.get_head_revision():
        migrations.migrate_schema(connection)
        _run_on_tables(
            get_driver_connection(connection), "ANALYZE", _list_tables(connection, other_tables)
        )
    # Its transaction ids are those of another server, and no earlier cursor is valid here.
    connection.execute(delete(feed_log))
    return archive.list_other_relations(tables | {(VIEW_SCHEMA, name) for name in VIEW_NAMES})


def _check_unused(connection: Connection) -> None:
    has_queue = inspect(connection).has_schema(queue.SCHEMA)
    if migrations.get_current_revision(connection) is None:
        if has_queue:
            raise ConflictError(
                f"The schema {queue.SCHEMA} exists, so another role or search_path uses this "
                "database. Point METERHOUND_DATABASE_URL at an empty one."
            )
        return
    application_tables = metadata.tables.keys() & _list_table_names(connection)
    for name in sorted(application_tables - {*SEEDED_TABLES, feed_log.name}):
        # The lock prevents an insert between this check and the load.
        _run_on_tables(get_driver_connection(connection), "LOCK TABLE", [(None, name)])
        if connection.scalar(select(literal(1)).select_from(metadata.tables[name]).limit(1)):
            raise ConflictError(
                f"This database holds data, in {name}. Point METERHOUND_DATABASE_URL at an empty "
                "one, or METERHOUND_DATA_DIR at a new directory."
            )
    if has_queue and queue.count_live_workers(connection):
        raise ConflictError("Stop this database's servers and workers first.")


def _rebuild_schema(connection: Connection, revision: str) -> None:
    """Replace the empty tables of the newest revision with those of `revision`."""
    tables = [(None, name) for name in (*metadata.tables, "alembic_version")]
    detach_views(connection)
    _run_on_tables(get_driver_connection(connection), "DROP TABLE", tables)
    connection.exec_driver_sql(f"DROP SCHEMA {queue.SCHEMA} CASCADE")
    migrations.migrate_schema(connection, revision)


def _list_tables(connection: Connection, other_tables: set[str]) -> set[Relation]:
    return {
        *((None, name) for name in _list_table_names(connection) - other_tables),
        *((queue.SCHEMA, name) for name in inspect(connection).get_table_names(queue.SCHEMA)),
    }


def _list_table_names(connection: Connection) -> set[str]:
    """Return the tables of the current schema alone, not of the whole `search_path`."""
    return set(
        inspect(connection).get_table_names(connection.scalar(select(func.current_schema())))
    )


def _copy_data(
    connection: psycopg.Connection[Any], archive: Archive, tables: set[Relation]
) -> None:
    # RESTART IDENTITY makes a rollback undo `setval` too.
    _run_on_tables(connection, "TRUNCATE", tables, "RESTART IDENTITY")
    missing_tables = tables - {(None, table.name) for table in DERIVED_TABLES}
    with _defer_dependent_objects(connection, tables), closing(archive.read_data()) as items:
        for item in items:
            if isinstance(item, SequenceValue):
                _set_sequence(connection, item, tables)
            elif item.relation in tables:
                _copy_rows(connection, item)
                missing_tables.discard(item.relation)
        if missing_tables:
            names = ", ".join(sorted(name for _, name in missing_tables))
            raise InvalidInputError(f"The backup has no data for the tables {names}.")


def _copy_rows(connection: psycopg.Connection[Any], table: TableData) -> None:
    statement = sql.SQL("COPY {} ({}) FROM STDIN (ENCODING {})").format(
        _to_identifier(table.relation),
        sql.SQL(", ").join(map(sql.Identifier, table.columns)),
        table.encoding,
    )
    with connection.cursor() as cursor, cursor.copy(statement) as copy:
        for row in table.rows:
            copy.write(row)


def _set_sequence(
    connection: psycopg.Connection[Any], sequence: SequenceValue, tables: set[Relation]
) -> None:
    """Set `sequence` if one of `tables` owns it."""
    query = """
        SELECT setval(objid, %s, %s) FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND objid = to_regclass(%s)
        AND refclassid = 'pg_class'::regclass AND refobjid = ANY(%s::regclass[])
    """
    name = _to_identifier(sequence.relation).as_string()
    table_names = _quote_names(tables)
    connection.execute(query, [sequence.value, sequence.is_called, name, table_names])


@contextmanager
def _defer_dependent_objects(
    connection: psycopg.Connection[Any], tables: set[Relation]
) -> Iterator[None]:
    """Remove foreign keys, triggers and indexes during the block, as `pg_restore` orders them."""
    pairs = connection.execute(_DEFERRED_OBJECTS, {"tables": _quote_names(tables)}).fetchall()
    for remove, _ in pairs:
        connection.execute(remove)
    yield
    for _, add in pairs:
        connection.execute(add)


def _run_on_tables(
    connection: psycopg.Connection[Any],
    command: str,
    tables: Collection[Relation],
    options: str = "",
) -> None:
    connection.execute(f"{command} {', '.join(_quote_names(tables))} {options}")


def _quote_names(tables: Collection[Relation]) -> list[str]:
    return sorted(_to_identifier(table).as_string() for table in tables)


def _to_identifier(relation: Relation) -> sql.Identifier:
    return sql.Identifier(*filter(None, relation))
