"""Storing a delivery of readings: repeats are dropped, and corrections are dated."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from typing import cast, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sqlalchemy import Connection

from app.core.clock import get_today
from app.core.frames import (
    build_constant_column,
    build_indexes,
    drop_columns,
    get_null_mask,
    keep_columns,
    list_non_null_columns,
    set_columns,
)
from app.records.common.corrections import KNOWN_ON
from app.records.common.record_type import WriteContext, WriteResult, combine_results
from app.records.common.types import ROW
from app.records.inspections.utility_inference import reinfer_default_utilities
from app.records.readings import segment_writes
from app.records.readings.deduplication import SERIES_DAY, add_variants, match_stored
from app.records.readings.overlaps import INDEX, argsort_by_end, find_overlaps
from app.records.readings.partitions import CustomerPartition
from app.records.readings.utility_check import (
    UTILITY_OMITTED,
    check_other_utilities,
    count_displacing_rows,
)
from app.records.readings.versions import fetch_current_rows, fetch_versions_since
from models.core.types import Utility
from models.i18n.lazy import lazy_gettext

# A bill without `period_start` is interpreted by the stored bills of this period before it.
LOOKBACK = timedelta(100)
REPEATED_NOTE = lazy_gettext(
    "repeat import {}, and leave the corrections made since then in force. To reverse those, undo "
    "them, or give these rows a new recorded_on."
)
OVERLAPPING_NOTE = lazy_gettext("replace, adjust or cancel another row of this import.")
ADDITIVE_NOTE = lazy_gettext(
    "add to another row of the same day with a different bill_id or time of day. If they are "
    "rebills, undo this import and give them reading_type = regular."
)
UNMATCHED_CANCELLATION_NOTE = lazy_gettext("are cancellations of a period that has no bill.")


def complete_rows(
    connection: Connection, rows: pl.DataFrame, context: WriteContext
) -> pl.DataFrame:
    """Fill `utility`, and add the columns that `deduplication.KEY` and the utility check need."""
    is_omitted = pl.Series(UTILITY_OMITTED, get_null_mask(rows["utility"]))
    if is_omitted.any():
        rows = rows.with_columns(pl.col("utility").fill_null("electricity"))
    return add_variants(set_columns(rows, is_omitted))


def store_rows(connection: Connection, rows: pl.DataFrame, context: WriteContext) -> WriteResult:
    """Append the rows that are not repeats. A row that amends a stored one counts as replaced."""
    results = [
        _store_utility(connection, utility_rows, utility, context)
        for utility, utility_rows in _split_by_utility(rows)
    ]
    return combine_results(results)


def _split_by_utility(rows: pl.DataFrame) -> Iterator[tuple[Utility, pl.DataFrame]]:
    """Yield each utility's rows, sorted as they are stored, which makes the later sorts cheap."""
    rows = rows.rechunk()
    customer_nos = rows["customer_no"].to_numpy()
    ends = rows["period_end"].cast(pl.Int32).to_numpy()
    remaining_count = rows.height
    # Electricity comes first, so that its check sees only the readings of earlier imports.
    for utility in sorted(get_args(Utility)):
        if remaining_count and len(
            indexes := np.flatnonzero((rows["utility"] == utility).to_numpy())
        ):
            remaining_count -= len(indexes)
            order = indexes[argsort_by_end(customer_nos[indexes], ends[indexes])]
            yield utility, rows[build_indexes(order)]


def _store_utility(
    connection: Connection, rows: pl.DataFrame, utility: Utility, context: WriteContext
) -> WriteResult:
    """Store the new `rows` of one utility, and date those that amend a stored row."""
    stored = _fetch_related(connection, rows, utility)
    rows = set_columns(
        rows,
        pl.Series(INDEX, np.arange(stored.height, stored.height + rows.height)),
        build_constant_column("import_id", context.import_id, pl.Int64(), rows.height),
    )
    repeats = _find_repeats(connection, rows, stored, utility, context)
    dependency_import_ids = frozenset(repeats["import_id"].unique() if repeats.height else ())
    notes = Counter[str]()
    if context.repeated_import_id and stored.height:
        later = stored.filter(pl.col("import_id") > context.repeated_import_id)
        corrected = rows.join(later, SERIES_DAY, "semi", nulls_equal=True)
        notes[str(REPEATED_NOTE).format(context.repeated_import_id)] = corrected.height
    if repeats.height:
        rows = rows.join(repeats, INDEX, "anti", maintain_order="left")
    if rows.is_empty():
        return WriteResult(dependency_import_ids=dependency_import_ids, notes=notes)

    check_other_utilities(connection, rows)
    # An undated row that amends a stored one is known from today, and arrives after all of them.
    recorded_on = pl.col("recorded_on").fill_null(_find_receipt_date(stored))
    dated_rows = rows.with_columns(recorded_on, sequence=pl.col(ROW).cast(pl.Int64))
    combined = pl.concat([stored, dated_rows], how="diagonal") if stored.height else dated_rows
    pairs = find_overlaps(combined).pairs
    first, last = np.sort([pairs["earlier"].to_numpy(), pairs["later"].to_numpy()], axis=0)
    is_amending = (first < stored.height) & (last >= stored.height)
    is_internal = first >= stored.height
    amending_indexes = np.unique(last[is_amending])
    internal_indexes = np.append(first[is_internal], last[is_internal])
    versions = rows
    if len(amending_indexes):
        dated = pl.when(_has_index_in(amending_indexes)).then(recorded_on).otherwise("recorded_on")
        versions = versions.with_columns(dated)
        amended_import_ids = stored["import_id"].to_numpy()[first[is_amending]]
        dependency_import_ids |= frozenset(np.unique(amended_import_ids).tolist())
    if len(internal_indexes):
        sequence = pl.when(_has_index_in(internal_indexes)).then(ROW).cast(pl.Int64)
        versions = versions.with_columns(sequence=sequence)
        later_indexes = pairs["later"].to_numpy()[is_internal]
        notes[OVERLAPPING_NOTE] = len(np.setdiff1d(later_indexes, amending_indexes))
    helper_names = [name for name in versions.columns if name.startswith("_")]
    segment_writes.append_readings(
        connection, utility, drop_columns(versions, ["customer_id", "utility", *helper_names])
    )
    if utility != "electricity":
        reinfer_default_utilities(connection, versions)

    notes.update(_count_unpaired(combined, rows, np.append(amending_indexes, internal_indexes)))
    return WriteResult(
        accepted=rows.height - len(amending_indexes),
        replaced=len(amending_indexes),
        effective_on=versions.select(KNOWN_ON.min()).item(),
        dependency_import_ids=dependency_import_ids,
        notes=notes,
        ambiguous=count_displacing_rows(dated_rows, stored),
    )


def _find_receipt_date(stored: pl.DataFrame) -> date:
    """Return today, or the latest date from which one of the `stored` rows is known."""
    latest_dates = [stored["recorded_on"].max(), stored["period_end"].max()]
    return max([get_today(), *(day for day in latest_dates if isinstance(day, date))])


def _has_index_in(indexes: NDArray[np.int64]) -> pl.Expr:
    return pl.col(INDEX).is_in(pl.lit(pl.Series(indexes)).implode())


def _fetch_related(connection: Connection, rows: pl.DataFrame, utility: Utility) -> pl.DataFrame:
    """Fetch, with `INDEX`, the stored rows that `rows` may repeat or amend."""
    first_day = cast(date, rows["period_start"].min())
    if rows["period_start"].has_nulls():
        first_day = rows.select(pl.coalesce("period_start", "period_end").min()).item() - LOOKBACK
    stored = fetch_versions_since(
        connection, CustomerPartition.from_customer_nos(rows["customer_no"]), utility, first_day
    )
    return set_columns(stored, pl.Series(INDEX, np.arange(stored.height)))


def _find_repeats(
    connection: Connection,
    rows: pl.DataFrame,
    stored: pl.DataFrame,
    utility: Utility,
    context: WriteContext,
) -> pl.DataFrame:
    """Return `INDEX` of each repeat, and the `import_id` of the stored row that it repeats."""
    if stored.is_empty():
        return keep_columns(rows, [INDEX, "import_id"]).clear()
    is_repeated = context.repeated_import_id is not None
    repeats = match_stored(rows, stored, is_repeated_delivery=is_repeated)
    # An export has the consumption that the indexes imply, and is no correction of them.
    derived = rows.drop_nulls(["consumption", "index_end"]).join(repeats, INDEX, "anti")
    if derived.height and stored["consumption"].has_nulls():
        current = fetch_current_rows(
            connection, CustomerPartition.from_customer_nos(derived["customer_no"]), utility
        )
        current = current.with_columns(pl.int_range(current.height).alias(INDEX))
        repeats = pl.concat([repeats, match_stored(derived, current, is_repeated_delivery=True)])
    return repeats


def _count_unpaired(
    combined: pl.DataFrame, rows: pl.DataFrame, paired_indexes: NDArray[np.int64]
) -> dict[str, int]:
    """Count, by note, the new `rows` that amend nothing although they look as if they might."""
    non_null_names = list_non_null_columns(rows)
    counts: dict[str, int] = {}
    if "reading_type" in non_null_names:
        is_cancellation = pl.col("reading_type") == "cancellation"
        cancellations = rows.filter(is_cancellation, ~_has_index_in(paired_indexes))
        counts[UNMATCHED_CANCELLATION_NOTE] = cancellations.height
    if "bill_id" in non_null_names:
        untyped = combined.filter(pl.col("reading_type").is_null(), pl.col("bill_id").is_not_null())
        same_day = pl.struct(*SERIES_DAY, is_daily=pl.col("period_start") == pl.col("period_end"))
        is_additive = ~same_day.is_first_distinct() & _has_index_in(
            np.setdiff1d(rows[INDEX].to_numpy(), paired_indexes)
        )
        counts[ADDITIVE_NOTE] = untyped.filter(is_additive).height
    return counts
