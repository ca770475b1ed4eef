"""Versioning of periodic measurements, where a version is visible from its `recorded_on`."""

from collections.abc import Sequence

import polars as pl

from app.core.clock import get_today
from app.records.common.record_type import WriteResult, find_changed_rows, find_source_import_ids
from app.records.common.versions import has_stored_key

# The date from which a version is visible.
KNOWN_ON = pl.max_horizontal("recorded_on", "period_end")


def build_period_versions(
    rows: pl.DataFrame, stored: pl.DataFrame, key: Sequence[str]
) -> tuple[pl.DataFrame, WriteResult]:
    """Return the `rows` to insert as new versions, and the result of inserting them.

    A dated row is compared with the stored version of the same date, and an undated row with the
    latest one. An undated correction gets today as its `recorded_on`.

    Args:
        rows: Incoming rows, with `key`, `period_end` and `recorded_on`.
        stored: Every stored version of those keys, with the same columns and `import_id`.
        key: The columns that identify a measurement.
    """
    ordered = stored.with_columns(known_on=KNOWN_ON).sort("known_on", "import_id")
    is_dated = pl.col("recorded_on").is_not_null()
    dated = find_changed_rows(
        rows.filter(is_dated).with_columns(known_on=KNOWN_ON),
        ordered.unique([*key, "known_on"], keep="last"),
    )
    latest = ordered.unique(key, keep="last").drop("known_on")
    undated = find_changed_rows(rows.remove(is_dated), latest)
    versions = pl.concat([dated.drop("known_on"), undated])
    is_correction = has_stored_key(versions, stored, key)
    versions = versions.with_columns(
        recorded_on=pl.coalesce("recorded_on", pl.when(is_correction).then(get_today()))
    )
    replaced_count = int(is_correction.sum())
    return versions, WriteResult(
        accepted=versions.height - replaced_count,
        replaced=replaced_count,
        effective_on=versions.select(KNOWN_ON.min()).item(),
        dependency_import_ids=find_source_import_ids(stored, rows, key),
    )
