"""Fetching the versions of customers: few from their rows, and many from derived segments."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import polars as pl
from sqlalchemy import select

from app.db.dataframes import EncodedQueryResult
from app.records.common.attributes import decode_attributes
from app.records.customers.tables import customers
from app.records.derived.partition_rows import fetch_partition_rows
from app.records.derived.store import DerivedTable, Encoded
from app.records.partition_query import PartitionQuery
from app.records.readings.partitions import CustomerPartition
from app.records.snapshot import CustomerSnapshot
from app.records.statuses.service import match_statuses
from models.core.schemas import CUSTOMER_VERSION_SCHEMA, VERSIONING_SCHEMA
from models.core.types import ATTRIBUTE_PREFIX, Utility
from models.point_in_time.customers import INACTIVE

FORMAT_VERSION = 1
VERSIONING_COLUMNS = VERSIONING_SCHEMA.names()
DESCRIPTIVE_COLUMNS = [
    *(name for name in CUSTOMER_VERSION_SCHEMA if name not in VERSIONING_SCHEMA),
    "attributes",
]


@dataclass(frozen=True)
class _SourceRows:
    """Rows of the `customers` table that are not yet parsed."""

    rows: EncodedQueryResult
    attribute_names: list[str]

    def decode(self) -> pl.DataFrame:
        """Parse the rows, with `attribute.NAME` columns in place of `attributes`."""
        rows = self.rows.decode()
        return decode_attributes(rows, self.attribute_names) if "attributes" in rows else rows


@dataclass(frozen=True)
class EncodedVersions:
    """Customer versions that are not yet parsed, and the status table that classifies them."""

    rows: Encoded
    utility: Utility
    inactive_keys: list[str]

    def decode(self) -> pl.DataFrame:
        """Parse the versions that apply to the utility, and add the flag `INACTIVE`."""
        versions = self.rows.decode().rechunk()
        if versions["utility"].null_count() < versions.height:
            versions = versions.filter(pl.col("utility").fill_null(self.utility) == self.utility)
        inactive = match_statuses(versions["contract_status"], self.inactive_keys)
        return versions.hstack([inactive.alias(INACTIVE)])


def fetch_versions(
    snapshot: CustomerSnapshot, partition: CustomerPartition, fields: Sequence[str]
) -> EncodedVersions:
    """Fetch `VERSIONING_COLUMNS` and `fields` of the versions that apply to the utility.

    The field `attributes` stands for a text column `attribute.NAME` per attribute.
    """
    fetch_source = partial(_fetch_source, snapshot, fields)
    rows: Encoded
    if {*fields} <= {*DESCRIPTIVE_COLUMNS}:
        columns = [name for name in (*VERSIONING_COLUMNS, *fields) if name != "attributes"]
        if "attributes" in fields:
            columns += [ATTRIBUTE_PREFIX + name for name in snapshot.customer_attribute_names]
        build_table = partial(_build_table, snapshot)
        rows = fetch_partition_rows(build_table, partition, columns, fetch_source)
    else:
        rows = fetch_source(partition)
    return EncodedVersions(rows, snapshot.utility, snapshot.inactive_status_keys)


def refresh_versions(snapshot: CustomerSnapshot) -> None:
    """Build the segments of customer versions that are missing or outdated."""
    _build_table(snapshot).refresh()


def _build_table(snapshot: CustomerSnapshot) -> DerivedTable:
    columns = [VERSIONING_COLUMNS, DESCRIPTIVE_COLUMNS, snapshot.customer_attribute_names]
    return DerivedTable(
        snapshot,
        "customer versions",
        f"{FORMAT_VERSION} {hashlib.sha256(json.dumps(columns).encode()).hexdigest()}",
        ["customers"],
        partial(_fetch_source, snapshot, DESCRIPTIVE_COLUMNS),
    )


def _fetch_source(
    snapshot: CustomerSnapshot, fields: Sequence[str], partition: CustomerPartition
) -> _SourceRows:
    rows = _build_query(*fields).fetch(snapshot.connection, partition)
    return _SourceRows(rows, snapshot.customer_attribute_names)


@cache
def _build_query(*fields: str) -> PartitionQuery:
    return PartitionQuery(select(*customers.c[*VERSIONING_COLUMNS, *fields]))
