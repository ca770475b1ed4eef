"""Storing a partition of imported or posted inspections: new rows, repeats and updates."""

from collections import Counter
from dataclasses import replace
from typing import Any

import polars as pl
import psycopg
from sqlalchemy import Connection, Select, Table, select

from app.core.errors import ConflictError
from app.db.dataframes import build_in_clause, copy_frame_to_table, read_frame
from app.records.common import attributes
from app.records.common.record_type import (
    WriteContext,
    WriteResult,
    find_changed_rows,
    find_source_import_ids,
)
from app.records.common.types import ABSENT, ROW
from app.records.inspections.case_columns import fill_case_columns
from app.records.inspections.corrections import correct_rows
from app.records.inspections.findings import fill_loss_types
from app.records.inspections.keys import KEY, match_ids
from app.records.inspections.matching import match_rows
from app.records.inspections.schemas import CASE_COLUMNS, REQUIRED_COLUMNS
from app.records.inspections.tables import inspections, versions
from models.i18n.lazy import lazy_gettext
from models.i18n.translation import gettext

SUPERSEDED_NOTE = lazy_gettext("stored earlier and corrected or voided since, so not stored again.")
VOIDED_CAUSE = lazy_gettext(
    "has the key of a voided inspection. Undo import {} to restore that one, or give this one a "
    "new inspection_id"
)
UNMATCHED_CAUSE = lazy_gettext(
    "matches no stored inspection, and cannot be added as a new one without {}"
)
UPDATED_TWICE_CAUSE = lazy_gettext("updates the same inspection as another row")
_METADATA_COLUMNS = ("recorded_at", "recorded_by", "superseded_at", "superseded_by")


def store_inspections(
    connection: Connection, rows: pl.DataFrame, context: WriteContext
) -> WriteResult:
    """Store completed `rows`, which have `ROW`, `utility_source` and a distinct `key` each."""
    rows = rows.drop("review_status")
    if context.update:
        return _update_rows(connection, rows, context)
    return _insert_rows(connection, rows, context)


def _insert_rows(connection: Connection, rows: pl.DataFrame, context: WriteContext) -> WriteResult:
    """Insert the rows whose key is free, unless they repeat a superseded version."""
    # The lock keeps an undo from removing the rows that this import acknowledges.
    query = _select_related(inspections, rows).with_for_update(read=True, key_share=True)
    stored = _read_with_keys(connection, query)
    superseded = _read_with_keys(connection, _select_related(versions, rows))
    is_key_stored = pl.col("key").is_in(stored["key"].implode())
    # A row that leaves the case's columns empty repeats the stored one, whatever was billed since.
    repeats, _ = _split_repeats(connection, fill_case_columns(rows, stored), stored)
    remaining = rows.join(repeats, "key", "anti", maintain_order="left")
    outdated, remaining = _split_repeats(connection, remaining, superseded)
    if context.actor and context.repeated_import_id is None:
        # A client that changes a value back relies on the 409 to follow up with a correction.
        remaining = remaining.vstack(outdated.filter(is_key_stored))
        outdated = outdated.remove(is_key_stored)
    new_rows, voided = _split_voided(remaining.remove(is_key_stored), superseded, context)
    if new_rows.height:
        values = new_rows.drop(ROW, "key").with_columns(
            import_id=context.import_id, recorded_by=pl.lit(context.actor, pl.String)
        )
        try:
            with connection.begin_nested():
                copy_frame_to_table(connection, inspections, attributes.encode_attributes(values))
        except psycopg.errors.UniqueViolation:
            # Another writer stored one of them meanwhile, and a second attempt will see it.
            return _insert_rows(connection, rows, context)
    first_versions = superseded.sort("version_id").unique("key", keep="first")
    return WriteResult(
        accepted=new_rows.height,
        effective_on=new_rows.select(pl.min("inspected_on")).item(),
        conflicts=pl.concat([voided, remaining.filter(is_key_stored).select(ROW)], how="diagonal"),
        dependency_import_ids=find_source_import_ids(stored, repeats, ["key"])
        | find_source_import_ids(first_versions, outdated, ["key"]),
        notes=Counter({SUPERSEDED_NOTE: outdated.height}),
    )


def _update_rows(connection: Connection, rows: pl.DataFrame, context: WriteContext) -> WriteResult:
    """Merge the rows that match a stored inspection, and insert the other complete ones."""
    query = _select_related(inspections, rows).order_by("id").with_for_update(key_share=True)
    stored = _read_with_keys(connection, query)
    written_ids = stored.filter(import_id=context.import_id)["id"].implode()
    missing = (pl.when(pl.col(name).is_null()).then(pl.lit(name)) for name in REQUIRED_COLUMNS)
    missing_names = pl.concat_str(missing, separator=", ", ignore_nulls=True)
    is_unmatched = pl.col("id").is_null()
    rows = match_rows(rows, stored).with_columns(
        cause=pl.coalesce(
            "cause",
            pl.when(pl.col("id").is_in(written_ids)).then(pl.lit(str(UPDATED_TWICE_CAUSE))),
            pl.when(is_unmatched, missing_names != "").then(
                pl.format(str(UNMATCHED_CAUSE), missing_names)
            ),
        )
    )
    rejected = rows.drop_nulls("cause").select(ROW, "cause")
    rows = rows.filter(pl.col("cause").is_null()).drop("cause")
    is_outdated = pl.col("id").is_in(_find_corrected_since(connection, stored, context).implode())
    matched = rows.remove(is_unmatched)
    # An empty cell clears neither a key, nor an amount that arrived after the file was exported.
    columns = context.columns - {"inspection_id", "utility", *CASE_COLUMNS}
    merge_context = replace(context, columns=columns, replace=False)
    corrected = correct_rows(connection, matched.remove(is_outdated), stored, merge_context)
    new_rows = rows.filter(is_unmatched).drop("id", ABSENT, strict=False)
    inserted = _insert_rows(connection, new_rows, context)
    dates = filter(None, [corrected.effective_on, inserted.effective_on])
    return replace(
        corrected,
        accepted=inserted.accepted,
        effective_on=min(dates, default=None),
        conflicts=pl.concat([rejected, corrected.conflicts, inserted.conflicts]),
        dependency_import_ids=corrected.dependency_import_ids | inserted.dependency_import_ids,
        notes=inserted.notes + Counter({SUPERSEDED_NOTE: matched.filter(is_outdated).height}),
    )


def _find_corrected_since(
    connection: Connection, stored: pl.DataFrame, context: WriteContext
) -> pl.Series:
    """Return the ids in `stored` that were corrected after this delivery first arrived."""
    if context.repeated_import_id is None:
        return stored["id"].clear()
    query = select(versions.c.id).where(
        match_ids(versions, stored["id"]),
        versions.c.superseded_by_import_id > context.repeated_import_id,
    )
    return read_frame(connection, query)["id"]


def _split_repeats(
    connection: Connection, rows: pl.DataFrame, stored: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the `rows` that equal a row of `stored`, and the others."""
    candidates = rows.join(stored, "key", "semi")
    if candidates.is_empty():
        return candidates, rows
    ignored = ("utility_source", "version_id", "voided", "superseded_by_import_id")
    new_rows, old_rows = (
        fill_loss_types(connection, frame).drop(ignored, strict=False)
        for frame in (candidates, stored)
    )
    repeats = candidates.join(find_changed_rows(new_rows, old_rows), "key", "anti")
    return repeats, rows.join(repeats, "key", "anti", maintain_order="left")


def _split_voided(
    rows: pl.DataFrame, superseded: pl.DataFrame, context: WriteContext
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the `rows` to insert, and `ROW` and `cause` of those that revive a voided inspection.

    A voided `inspection_id` stays reserved. A voided natural key is free for another inspection,
    but a row of an update with the same outcome refers to the voided one.

    Raises:
        ConflictError: A request, which is stored whole or not at all, has such a row.
    """
    voided = superseded.filter("voided").select(
        "key", "superseded_by_import_id", voided_outcome="outcome"
    )
    is_same = pl.col("inspection_id").is_not_null() | (
        (pl.col("outcome") == pl.col("voided_outcome")) & context.update
    )
    conflicts = rows.join(voided, "key").filter(is_same).unique(ROW).sort(ROW)
    conflicts = conflicts.select(ROW, cause=pl.format(str(VOIDED_CAUSE), "superseded_by_import_id"))
    if context.actor and conflicts.height:
        row, cause = conflicts.row(0)
        raise ConflictError(gettext("Nothing was stored. Row {row} {cause}.", row=row, cause=cause))
    return rows.join(conflicts, ROW, "anti", maintain_order="left"), conflicts


def _select_related(source: Table, rows: pl.DataFrame) -> Select[*tuple[Any, ...]]:
    """Select the rows of `source` that share a customer or an `inspection_id` with `rows`."""
    return select(*(column for column in source.c if column.name not in _METADATA_COLUMNS)).where(
        build_in_clause(source.c.customer_no, rows["customer_no"])
        | build_in_clause(source.c.inspection_id, rows["inspection_id"].drop_nulls())
    )


def _read_with_keys(connection: Connection, query: Select[*tuple[Any, ...]]) -> pl.DataFrame:
    return attributes.read_rows(connection, "inspections", query).with_columns(KEY)
