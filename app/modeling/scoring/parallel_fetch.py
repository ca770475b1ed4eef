"""Fetching partitions on several connections that share one Postgres snapshot."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from queue import SimpleQueue

from psycopg import sql
from sqlalchemy import func, select

from app.core.concurrency import run_tasks_ordered
from app.records.readings.partitions import CustomerPartition
from app.records.snapshot import CustomerSnapshot

FETCH_CONNECTION_COUNT = 8


@contextmanager
def share_snapshot(snapshot: CustomerSnapshot) -> Iterator[CustomerSnapshot]:
    """Yield a copy of `snapshot` on a connection of its own, which sees the same rows."""
    snapshot_id = snapshot.connection.scalar(select(func.pg_export_snapshot()))
    # This statement takes no bind parameter.
    statement = sql.SQL("SET TRANSACTION SNAPSHOT {}").format(snapshot_id).as_string()
    with snapshot.database.snapshot() as connection:
        connection.exec_driver_sql(statement)
        yield replace(snapshot, connection=connection)


def fetch_in_parallel[Encoded](
    snapshot: CustomerSnapshot,
    fetch: Callable[[CustomerSnapshot, CustomerPartition], Encoded],
    partitions: Iterable[CustomerPartition],
) -> Iterator[Encoded]:
    """Yield `fetch` of each partition, in order. Every call sees the rows that `snapshot` sees."""
    idle_snapshots: SimpleQueue[CustomerSnapshot] = SimpleQueue()

    def fetch_partition(partition: CustomerPartition) -> Encoded:
        shared_snapshot = idle_snapshots.get()
        try:
            return fetch(shared_snapshot, partition)
        finally:
            idle_snapshots.put(shared_snapshot)

    with ExitStack() as stack:
        for _ in range(FETCH_CONNECTION_COUNT):
            idle_snapshots.put(stack.enter_context(share_snapshot(snapshot)))
        tasks = (partial(fetch_partition, partition) for partition in partitions)
        yield from run_tasks_ordered(tasks, FETCH_CONNECTION_COUNT)
