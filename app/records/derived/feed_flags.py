"""The derived table of feed flags, which the feed check and the default `as_of` tally."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import partial
from operator import methodcaller

import polars as pl

from app.records.derived.customer_versions import EncodedVersions, fetch_versions
from app.records.derived.store import DerivedTable
from app.records.readings.history import EncodedReadings, fetch_readings
from app.records.readings.partitions import CustomerPartition
from app.records.snapshot import CustomerSnapshot
from models.monitoring.feed import FEED_FLAG_REVISION, GROUP_FIELDS, compute_feed_flags


@dataclass(frozen=True)
class _EncodedFeed:
    readings: EncodedReadings
    versions: EncodedVersions
    as_of: date
    knowledge_cutoff: date

    def decode(self) -> pl.DataFrame:
        """Return the result of `compute_feed_flags`."""
        history, versions = self.readings.decode_history(), self.versions.decode()
        return compute_feed_flags(history, versions, self.as_of, self.knowledge_cutoff)


def build_feed_table(snapshot: CustomerSnapshot, as_of: date) -> DerivedTable:
    """Return the table of `compute_feed_flags` on every stored record, whatever its date."""
    return DerivedTable(
        snapshot,
        f"{snapshot.utility} feed flags",
        f"{FEED_FLAG_REVISION} {as_of}",
        ["customers", "readings", "statuses"],
        partial(_fetch_feed, snapshot, as_of, date.max),
    )


def iter_feed_flags(snapshot: CustomerSnapshot, as_of: date) -> Iterator[pl.DataFrame]:
    """Yield `compute_feed_flags` of all customers. Point-in-time flags are not stored."""
    if snapshot.knowledge_cutoff:
        return build_feed_table(snapshot, as_of).iter_batches()
    fetch = partial(_fetch_feed, snapshot, as_of, as_of)
    return snapshot.map_partitions(fetch, methodcaller("decode"))


def _fetch_feed(
    snapshot: CustomerSnapshot, as_of: date, knowledge_cutoff: date, partition: CustomerPartition
) -> _EncodedFeed:
    return _EncodedFeed(
        fetch_readings(snapshot.connection, partition, snapshot.utility),
        fetch_versions(snapshot, partition, ["contract_start", *GROUP_FIELDS]),
        as_of,
        knowledge_cutoff,
    )
