"""Partial sums over the customers. A small base caches them by customer range.

Its population statistics follow every write, which then costs one range and not all customers.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import batched

import polars as pl

from app.core.concurrency import run_tasks_ordered
from app.modeling.features.inputs import EncodedCustomers, fetch_customers
from app.records.changes.service import ChangedRecord, fetch_range_versions
from app.records.changes.tables import RANGE_SIZE
from app.records.common.customer_keys import get_max_customer_no
from app.records.readings.partitions import CustomerPartition
from app.records.snapshot import CustomerSnapshot
from models.core.types import Progress
from models.features.pipeline import BUILT_IN_FEATURES

# A multiple of the change log's `RANGE_SIZE`. Each part has a fixed cost in a full computation.
PART_SIZE = 2 * RANGE_SIZE
MAX_CACHED_PART_COUNT = 16


@dataclass(frozen=True)
class PartialAggregate:
    """Sums that add up exactly over disjoint sets of customers, with a frame per period.

    Attributes:
        name: Identifies the aggregate in the cache.
        periods: The months or windows, for each of which `compute` returns a frame.
        fields: The argument of `fetch_customers`.
        sources: The record types that `compute` depends on, besides customers and readings.
        parameters: Any other value that `compute` depends on. Its `repr` must be stable.
    """

    name: str
    periods: Sequence[object]
    fields: Sequence[str]
    compute: Callable[[EncodedCustomers], list[pl.DataFrame]]
    sources: Sequence[ChangedRecord] = ()
    parameters: object = None

    def iter_parts(
        self,
        snapshot: CustomerSnapshot,
        customer_nos: pl.Series | None,
        progress: Progress,
        step: str,
    ) -> Iterator[list[pl.DataFrame]]:
        """Yield the results of `compute` for parts that cover `customer_nos`, or all customers."""
        fetch = partial(fetch_customers, snapshot, fields=self.fields)
        part_count = get_max_customer_no(snapshot.connection) // PART_SIZE + 1
        is_default = snapshot.knowledge_cutoff and len(self.periods) == 1 and customer_nos is None
        if not is_default or part_count > MAX_CACHED_PART_COUNT:
            return snapshot.map_partitions(fetch, self.compute, customer_nos, progress, step)

        starts = {f"{self.name} part {index}": index * PART_SIZE for index in range(part_count)}

        def compute_parts(names: list[str]) -> list[pl.DataFrame]:
            progress(0, step)
            parts = (
                CustomerPartition(starts[name], starts[name] + PART_SIZE - 1) for name in names
            )
            results = run_tasks_ordered(partial(self.compute, fetch(part)) for part in parts)
            return [frame for (frame,) in results]

        versions = dict(zip(starts, self._list_versions(snapshot, part_count), strict=True))
        return ([frame] for frame in snapshot.load_aggregates(versions, compute_parts))

    def _list_versions(self, snapshot: CustomerSnapshot, part_count: int) -> list[int]:
        """Return, per part, a 56-bit hash of everything that its sums depend on."""
        logged = fetch_range_versions(snapshot.connection, "customers", "readings", *self.sources)
        shared = repr(
            (
                version("meterhound"),
                sum(feature.revision for feature in BUILT_IN_FEATURES),
                snapshot.knowledge_cutoff,
                self.periods,
                self.parameters,
                logged.get(None),
            )
        )
        range_versions = map(logged.get, range(part_count * PART_SIZE // RANGE_SIZE))
        parts = batched(range_versions, PART_SIZE // RANGE_SIZE, strict=True)
        texts = (f"{shared} {part_versions}" for part_versions in parts)
        return [int.from_bytes(hashlib.sha256(text.encode()).digest()[:7]) for text in texts]
