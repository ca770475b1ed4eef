"""A consistent view of one utility's customers, processed one partition at a time."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property, partial

import polars as pl
from sqlalchemy import Connection, select, tuple_
from sqlalchemy.dialects.postgresql import insert

from app.core.clock import get_today
from app.core.concurrency import run_tasks_ordered
from app.db.database import Database
from app.db.dataframes import encode_parquet
from app.db.scope import suspend_scope
from app.records.aggregate_cache import summaries
from app.records.common.attributes import get_attribute_types
from app.records.readings.partitions import CustomerPartition, iter_partitions, sample_customers
from app.records.statuses.service import fetch_inactive_keys
from models.core.types import Progress, Utility, ignore_progress


@dataclass(frozen=True)
class CustomerSnapshot:
    """One utility's customers, as the snapshot transaction `connection` sees them."""

    database: Database
    connection: Connection
    utility: Utility
    # None is point-in-time: each entity sees only the records dated before its own `as_of`.
    knowledge_cutoff: date | None = None

    def with_all_records(self) -> CustomerSnapshot:
        """Return a copy whose entities see every stored record, whatever their `as_of`."""
        # A record may be dated tomorrow, by a sender whose time zone is ahead of the utility's.
        return replace(self, knowledge_cutoff=get_today() + timedelta(2))

    def with_point_in_time(self) -> CustomerSnapshot:
        """Return a copy whose entities see only the records dated before their `as_of`."""
        return replace(self, knowledge_cutoff=None)

    @contextmanager
    def suspend_scope(self) -> Iterator[CustomerSnapshot]:
        """Yield a snapshot of all regions, for what depends on population statistics."""
        with suspend_scope(self.connection):
            yield replace(self, database=self.database.unscoped)

    def get_cutoff(self, as_of: date) -> date:
        """Return the knowledge cutoff of an entity with this `as_of`."""
        return self.knowledge_cutoff or as_of

    @property
    def cache_suffix(self) -> str:
        """The cache key suffix that separates aggregates of all records from point-in-time ones."""
        return " current" if self.knowledge_cutoff else ""

    @cached_property
    def customer_attribute_names(self) -> list[str]:
        """The names of the customers' attributes, in order of first appearance."""
        return list(get_attribute_types(self.connection, "customers"))

    @cached_property
    def inactive_status_keys(self) -> list[str]:
        """The result of `fetch_inactive_keys`."""
        return fetch_inactive_keys(self.connection)

    def map_partitions[Encoded, Result](
        self,
        fetch: Callable[[CustomerPartition], Encoded],
        compute: Callable[[Encoded], Result],
        customer_nos: pl.Series | None = None,
        progress: Progress = ignore_progress,
        step: str = "",
    ) -> Iterator[Result]:
        """Yield `compute(fetch(partition))` for each of `iter_partitions`, in order.

        `fetch` runs on the calling thread. `compute` runs on a thread pool, so it must not use the
        connection.
        """
        partitions = self.iter_partitions(customer_nos, progress, step)
        return run_tasks_ordered(partial(compute, fetch(partition)) for partition in partitions)

    def iter_partitions(
        self,
        customer_nos: pl.Series | None = None,
        progress: Progress = ignore_progress,
        step: str = "",
    ) -> Iterator[CustomerPartition]:
        """Yield the partitions of `customer_nos`, or of all customers, and report `progress`."""
        partitions = list(iter_partitions(self.connection, customer_nos))
        for index, partition in enumerate(partitions):
            progress(index / len(partitions), step)
            yield partition

    def sample_customers(self, max_count: int) -> pl.Series | None:
        """Return evenly spread customer numbers, or None if there are at most `max_count`."""
        return sample_customers(self.connection, self.utility, max_count)

    def load_aggregates(
        self, versions: Mapping[str, int], build: Callable[[list[str]], list[pl.DataFrame]]
    ) -> list[pl.DataFrame]:
        """Return one cached frame per name in `versions`, which maps names to data versions.

        `build` receives the names that are missing or stale, and returns their frames to cache.
        """
        keys = {name: (f"{self.utility} {name}", version) for name, version in versions.items()}
        query = select(summaries.c.name, summaries.c.content).where(
            tuple_(summaries.c.name, summaries.c.data_version).in_(keys.values())
        )
        stored: dict[str, bytes] = dict(self.connection.execute(query).all())
        if missing_names := sorted(name for name, key in keys.items() if key[0] not in stored):
            frames = build(missing_names)
            with self.database.transaction() as connection:
                for name, frame in zip(missing_names, frames, strict=True):
                    key, version = keys[name]
                    stored[key] = encode_parquet(frame)
                    values = {"data_version": version, "content": stored[key]}
                    statement = insert(summaries).values(name=key, **values)
                    connection.execute(
                        statement.on_conflict_do_update(index_elements=["name"], set_=values)
                    )
        return [pl.read_parquet(stored[key]) for key, _ in keys.values()]
