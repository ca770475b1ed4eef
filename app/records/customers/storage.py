"""Writing customer versions, and keeping the stored snapshots resolved.

A writer inserts its versions without a lock. It then takes `LOCK_NAME` until it commits, and
rewrites the snapshots that its own or a concurrent write made stale. So a request never waits
while a file is parsed, merged and copied.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from sqlalchemy import BigInteger, Connection, any_, delete, select
from sqlalchemy.dialects.postgresql import ARRAY

from app.core.concurrency import run_tasks_ordered
from app.core.frames import (
    drop_columns,
    gather_rows,
    get_null_mask,
    keep_columns,
    list_non_null_columns,
    set_columns,
    sort_distinct,
)
from app.db.database import acquire_advisory_lock
from app.db.dataframes import (
    build_array_parameter,
    build_in_clause,
    copy_frame_to_table,
    read_frame,
)
from app.records.common import attributes
from app.records.common.data_version import get_data_version
from app.records.common.record_type import WriteContext, WriteResult, combine_results
from app.records.customers.merging import find_dependency_ids, merge_rows
from app.records.customers.schemas import Customer
from app.records.customers.snapshots import compare_snapshots, resolve_snapshots
from app.records.customers.tables import customers
from app.records.customers.unchanged_cache import MIN_CACHED_ROW_COUNT, UnchangedCustomerCache
from app.records.customers.versions import (
    KEY,
    STORED_CUSTOMER_SCHEMA,
    Flags,
    Versions,
    compute_record_nos,
    flag_values,
)
from app.records.inspections.utility_inference import reinfer_default_utilities
from app.records.partition_query import PartitionQuery
from app.records.readings.partitions import CustomerPartition
from app.records.statuses.service import count_unknown_statuses
from models.core.types import ATTRIBUTE_PREFIX
from models.i18n.audience import is_console
from models.i18n.translation import gettext
from models.point_in_time.statements import (
    EMPTY_COLUMNS,
    STATED_COLUMNS,
    encode_statements,
    is_stated,
    list_named_columns,
)

LOCK_NAME = "customer snapshots"
MERGE_BATCH_SIZE = 50_000
_VERSIONED_FIELDS = [
    name for name in Customer.model_fields if name not in ("customer_id", "utility", "valid_from")
]
_VERSION_QUERY = PartitionQuery(
    select(*customers.c[*STORED_CUSTOMER_SCHEMA, "attributes", STATED_COLUMNS, EMPTY_COLUMNS])
)


class _VersionWrite(NamedTuple):
    """The writes for the customers `customer_nos`."""

    customer_nos: pl.Series
    # The `KEY` of each new statement.
    keys: pl.DataFrame
    # This import's versions, from `_encode_versions`.
    table_rows: list[pl.DataFrame]
    # The `id` and `customer_no` of the stored versions.
    read_ids: pl.DataFrame
    # The result of `compare_snapshots` for the versions of other imports.
    stale: Versions
    missing: Versions


class _MergedBatch(NamedTuple):
    result: WriteResult
    write: _VersionWrite | None


def store_customers(
    connection: Connection, rows: pl.DataFrame, context: WriteContext
) -> WriteResult:
    """Merge a partition of validated `rows` into the stored customers. See `merge_rows`."""
    version_at_read = get_data_version(connection, "customers")
    status_notes = _describe_unknown_statuses(connection, rows["contract_status"])
    non_null_columns = list_non_null_columns(rows)
    cache = None
    dependency_ids = frozenset[int]()
    if context.is_file and rows.height >= MIN_CACHED_ROW_COUNT:
        cache = UnchangedCustomerCache(connection, rows, context)
        rows, dependency_ids = _drop_unchanged_rows(connection, rows, cache)
    stored = _read_versions(connection, rows["customer_no"])
    results = [WriteResult(notes=status_notes, dependency_import_ids=dependency_ids)]
    tasks = (
        partial(_merge_batch, batch_rows, batch_stored, context, non_null_columns, cache)
        for batch_rows, batch_stored in _split_by_customer(rows, stored)
    )
    # The next batch is merged while Postgres inserts this one.
    for batch in run_tasks_ordered(tasks, 1):
        results.append(batch.result)
        if batch.write:
            finalize = _write_versions(connection, batch.write, context, version_at_read)
            results.append(WriteResult(finalize=finalize))
    if cache:
        cache.save()
    return combine_results(results)


def _split_by_customer(
    rows: pl.DataFrame, stored: Versions
) -> Iterator[tuple[pl.DataFrame, Versions]]:
    """Yield about `MERGE_BATCH_SIZE` of `rows` at a time, with their customers' sorted versions."""
    customer_nos = rows["customer_no"].to_numpy()
    bounds = np.unique(np.sort(customer_nos)[::MERGE_BATCH_SIZE])[1:]
    batch_nos = np.searchsorted(bounds, customer_nos, "right")
    stored_batch_nos = np.searchsorted(bounds, stored.rows["customer_no"].to_numpy(), "right")
    for batch_no in range(len(bounds) + 1):
        batch_rows = gather_rows(rows, np.flatnonzero(batch_nos == batch_no))
        yield batch_rows, stored.filter(stored_batch_nos == batch_no)


def _merge_batch(
    rows: pl.DataFrame,
    stored: Versions,
    context: WriteContext,
    non_null_columns: Collection[str],
    cache: UnchangedCustomerCache | None,
) -> _MergedBatch:
    """Compute what `rows` write, and add the unchanged ones to `cache`, without a connection."""
    merge = merge_rows(rows, stored, context, non_null_columns)
    if cache:
        cache.add_unchanged(rows, stored.rows, merge.affected_customer_nos)
    if not len(merge.versions):
        return _MergedBatch(merge.result, None)
    customer_nos = pl.Series(sort_distinct(merge.versions.rows["customer_no"].to_numpy()))
    stored = stored.filter(_flag_customers(stored.rows, customer_nos))
    resolved = resolve_snapshots(stored.concat(merge.versions))
    if cache:
        rows = gather_rows(rows, np.flatnonzero(_flag_customers(rows, customer_nos)))
        repeat = merge_rows(rows, resolved, context, non_null_columns)
        cache.add_unchanged(rows, resolved.rows, repeat.affected_customer_nos)
    is_current_import = resolved.import_ids == context.import_id
    write = _VersionWrite(
        customer_nos,
        keep_columns(merge.versions.rows, KEY),
        _encode_versions(resolved.filter(is_current_import)),
        keep_columns(stored.rows, ["id", "customer_no"]),
        *compare_snapshots(stored, resolved.filter(~is_current_import)),
    )
    return _MergedBatch(merge.result, write)


def _drop_unchanged_rows(
    connection: Connection, rows: pl.DataFrame, cache: UnchangedCustomerCache
) -> tuple[pl.DataFrame, frozenset[int]]:
    """Return `rows` without those that `cache` knows to change nothing, and what those repeat."""
    if cache.is_empty:
        return rows, frozenset()
    query = select(*customers.c[*KEY, "import_id", "derived"])
    versions = read_frame(
        connection, query.where(build_in_clause(customers.c.customer_no, cache.customer_nos))
    )
    is_unchanged = _flag_customers(rows, cache.find_unchanged(versions))
    dependency_ids = find_dependency_ids(versions, compute_record_nos(rows)[is_unchanged])
    return gather_rows(rows, np.flatnonzero(~is_unchanged)), dependency_ids


def _write_versions(
    connection: Connection, write: _VersionWrite, context: WriteContext, version_at_read: int
) -> Callable[[], None]:
    """Insert the new versions, and return the `finalize` of a `WriteResult`.

    The stored versions were read at the data version `version_at_read`.
    """
    for rows in write.table_rows:
        copy_frame_to_table(connection, customers, rows)
    reinfer_default_utilities(connection, write.keys)
    # The closure lasts until the commit, so it must not hold `write`.
    written_customer_nos, read_ids = write.customer_nos, write.read_ids
    stale, missing = write.stale, write.missing

    def reconcile_snapshots() -> None:
        acquire_advisory_lock(connection, LOCK_NAME)
        if get_data_version(connection, "customers") == version_at_read:
            _replace_versions(connection, stale, missing)
            return
        concurrent_customer_nos = _find_concurrent_writes(
            connection, written_customer_nos, read_ids, context.import_id
        )
        _replace_versions(
            connection,
            stale.filter(~_flag_customers(stale.rows, concurrent_customer_nos)),
            missing.filter(~_flag_customers(missing.rows, concurrent_customer_nos)),
        )
        _refresh_snapshots(connection, concurrent_customer_nos)

    return reconcile_snapshots


def undo_customers(connection: Connection, import_id: int) -> None:
    """Delete the versions of an import, and the values that other versions carried from them."""
    acquire_advisory_lock(connection, LOCK_NAME)
    written = read_frame(connection, select(customers.c.customer_no).filter_by(import_id=import_id))
    connection.execute(delete(customers).filter_by(import_id=import_id))
    _refresh_snapshots(connection, written["customer_no"])


def _refresh_snapshots(connection: Connection, customer_nos: pl.Series) -> None:
    """Rewrite the stale snapshots of these customers. The caller holds `LOCK_NAME`."""
    for batch in (
        customer_nos.unique().sort().to_frame().iter_slices(attributes.CUSTOMER_BATCH_SIZE)
    ):
        stored = _read_versions(connection, batch["customer_no"])
        _replace_versions(connection, *compare_snapshots(stored, resolve_snapshots(stored)))


def _flag_customers(rows: pl.DataFrame, customer_nos: pl.Series) -> Flags:
    return np.isin(rows["customer_no"].to_numpy(), customer_nos.to_numpy())


def _replace_versions(connection: Connection, stale: Versions, missing: Versions) -> None:
    """Delete the `stale` versions and insert the `missing` ones. The caller holds `LOCK_NAME`."""
    if len(stale):
        stale_ids = build_array_parameter(stale.rows["id"].cast(pl.String)).cast(ARRAY(BigInteger))
        is_of_customer = build_in_clause(customers.c.customer_no, stale.rows["customer_no"])
        connection.execute(
            delete(customers).where(is_of_customer, customers.c.id == any_(stale_ids))
        )
    if len(missing):
        for rows in _encode_versions(missing):
            copy_frame_to_table(connection, customers, rows)


def _find_concurrent_writes(
    connection: Connection, customer_nos: pl.Series, read_ids: pl.DataFrame, import_id: int
) -> pl.Series:
    """Return the customers whose versions from other imports are no longer those in `read_ids`."""
    query = select(*customers.c["id", "customer_no"]).where(
        build_in_clause(customers.c.customer_no, customer_nos), customers.c.import_id != import_id
    )
    combined = pl.concat([read_ids, read_frame(connection, query)])
    return combined.filter(pl.col("id").is_unique())["customer_no"]


def _read_versions(connection: Connection, customer_nos: pl.Series) -> Versions:
    """Return these customers' versions, sorted."""
    encoded = _VERSION_QUERY.fetch(connection, CustomerPartition.from_customer_nos(customer_nos))
    attribute_types = attributes.get_attribute_types(connection, "customers")
    rows = attributes.decode_attributes(encoded.decode(), attribute_types)
    attribute_columns = (name for name in rows.columns if name.startswith(ATTRIBUTE_PREFIX))
    columns = [*_VERSIONED_FIELDS, *attribute_columns]
    # Only a column that one of the lists names needs more than these two flags.
    stated = flag_values(rows, columns) & get_null_mask(rows[STATED_COLUMNS])
    if listed_names := list_named_columns(rows).intersection(columns):
        for flags in rows.select(is_stated(name).alias(name) for name in listed_names):
            stated[columns.index(flags.name)] = flags.to_numpy()
    return Versions(drop_columns(rows, [STATED_COLUMNS, EMPTY_COLUMNS]), columns, stated).sort()


def _encode_versions(versions: Versions) -> list[pl.DataFrame]:
    """Convert resolved `versions` to rows of `customers`. Those that have an `id` keep it."""
    has_value = flag_values(versions.rows, versions.columns)
    rows = set_columns(
        versions.rows, *encode_statements(versions.columns, versions.stated, has_value)
    )
    has_id = ~get_null_mask(rows["id"])
    parts = []
    for indexes in filter(len, map(np.flatnonzero, (has_id, ~has_id))):
        part = gather_rows(rows, indexes)
        part = keep_columns(part, list_non_null_columns(part))
        parts.append(attributes.encode_attributes(part))
    return parts


def _describe_unknown_statuses(connection: Connection, statuses: pl.Series) -> Counter[str]:
    advice = (
        gettext("Classify it on the Contract statuses page.")
        if is_console()
        else gettext("Classify it with `meterhound statuses set`.")
    )
    counts = count_unknown_statuses(connection, statuses)
    return Counter(
        {
            gettext(
                "the contract_status {status!r} is not in the status table, so it counts as "
                "active. {advice}",
                status=status,
                advice=advice,
            ): count
            for status, count in counts.items()
        }
    )
