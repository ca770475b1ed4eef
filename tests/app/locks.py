"""Table locks that pause a job or request just before it writes."""

from contextlib import contextmanager, suppress

from sqlalchemy import text
from sqlalchemy.exc import OperationalError


@contextmanager
def lock_tables(database, *tables):
    """Block writes to `tables`, but not reads, for the duration of the context."""
    with database.engine.connect() as connection:
        connection.execute(text(f"LOCK TABLE {', '.join(tables)} IN EXCLUSIVE MODE"))
        yield
        # The test may have killed Postgres.
        with suppress(OperationalError):
            connection.rollback()


def count_lock_waiters(database, table):
    """Count the sessions that wait for `table` or, if it is None, for an advisory lock."""
    query = """
        SELECT count(*) FROM pg_locks JOIN pg_database ON pg_database.oid = database
        WHERE NOT granted AND datname = current_database()
        AND relation IS NOT DISTINCT FROM CAST(:table AS regclass)
    """
    with database.snapshot() as connection:
        return connection.scalar(text(query), {"table": table})
