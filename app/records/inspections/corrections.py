"""The one correction path, shared by PUT, PATCH and `import inspections --update`.

A row is updated in place, so that a writer who waits for its lock still finds it.
"""

from collections import Counter
from typing import Any

import polars as pl
import psycopg
from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Text,
    column,
    func,
    literal,
    select,
    update,
)
from sqlalchemy.dialects.postgresql import JSON, JSONB
from sqlalchemy.exc import IntegrityError

from app.core.errors import ConflictError
from app.records.common import attributes
from app.records.common.record_type import WriteContext, WriteResult
from app.records.common.types import ROW
from app.records.inspections.case_columns import (
    NEVER_EFFECTIVE,
    STRAY_AMOUNT_CAUSE,
    flag_stray_amounts,
)
from app.records.inspections.events import enqueue_stored_outcome_events
from app.records.inspections.findings import fill_loss_types
from app.records.inspections.keys import match_ids
from app.records.inspections.schemas import CASE_COLUMNS, REQUIRED_COLUMNS, Inspection
from app.records.inspections.tables import inspections
from app.records.inspections.utility_inference import fill_utilities
from app.records.inspections.validation import HAS_STRAY_TYPE
from app.records.inspections.versions import archive_versions
from models.core.types import ATTRIBUTE_PREFIX
from models.i18n.lazy import lazy_gettext
from models.i18n.translation import gettext

UPDATE_BATCH_SIZE = 50_000
STRAY_TYPE_CAUSE = lazy_gettext(
    "would keep the stored ntl_type, but its outcome is not ntl. Clear ntl_type too"
)


def correct_rows(
    connection: Connection, rows: pl.DataFrame, stored: pl.DataFrame, context: WriteContext
) -> WriteResult:
    """Merge each row into the stored inspection with its `id`, and archive the earlier version.

    Args:
        rows: Completed rows, with `ROW` and a distinct `id` each.
        stored: Locked rows of `inspections` that include those ids, with a column per attribute.
        context: With `replace`, a column that a row omits is cleared, except `CASE_COLUMNS`.

    Raises:
        ConflictError: A corrected inspection would have the key of another one.
    """
    old_rows = rows.select("id").join(stored, "id", maintain_order="left")
    names = [
        *Inspection.model_fields,
        *(name for name in old_rows.columns if name.startswith(ATTRIBUTE_PREFIX)),
    ]
    new_rows = _merge_utilities(
        connection, _merge_columns(rows, old_rows, names, context), old_rows
    )
    causes = new_rows.select(
        rows[ROW],
        cause=pl.when(HAS_STRAY_TYPE)
        .then(pl.lit(str(STRAY_TYPE_CAUSE)))
        .when(flag_stray_amounts(connection, rows, old_rows))
        .then(pl.lit(str(STRAY_AMOUNT_CAUSE))),
    )
    is_invalid = causes["cause"].is_not_null()
    conflicts = causes.filter(is_invalid)
    new_rows = new_rows.filter(~is_invalid)
    old_rows = old_rows.filter(~is_invalid)
    dependency_import_ids = frozenset(old_rows["import_id"].unique())
    typed_new = fill_loss_types(connection, new_rows)
    typed_old = fill_loss_types(connection, old_rows)
    differences = pl.DataFrame(typed_new[name].ne_missing(typed_old[name]) for name in names)
    is_changed = differences.select(pl.any_horizontal(pl.all())).to_series()
    changed = Counter[str]()
    cleared = Counter[str]()
    for name in names:
        cleared[name] = int((differences[name] & typed_new[name].is_null()).sum())
        changed[name] = int(differences[name].sum()) - cleared[name]
    is_effective = differences.select(pl.any_horizontal(pl.exclude(CASE_COLUMNS))).to_series()
    dates = [frame["inspected_on"].filter(is_effective) for frame in (new_rows, old_rows)]
    new_rows = new_rows.filter(is_changed)
    for batch in new_rows.iter_slices(UPDATE_BATCH_SIZE):
        _write_corrections(connection, batch, context)
    earliest_date = pl.concat(dates).to_frame().min().item() or NEVER_EFFECTIVE
    return WriteResult(
        replaced=new_rows.height,
        effective_on=earliest_date if new_rows.height else None,
        conflicts=conflicts,
        dependency_import_ids=dependency_import_ids,
        changed=changed,
        cleared=cleared,
    )


def _merge_columns(
    rows: pl.DataFrame, old_rows: pl.DataFrame, names: list[str], context: WriteContext
) -> pl.DataFrame:
    """Return `id`, `customer_no` and `names`. `utility` is null unless it is or was stated."""
    stated_utility = pl.when(utility_source="stated").then("utility").alias("utility")
    rows = rows.with_columns(stated_utility)
    old_rows = old_rows.with_columns(stated_utility)

    def merge_column(name: str) -> pl.Expr:
        value = pl.col(name) if name in rows.columns else pl.lit(None, old_rows[name].dtype)
        is_replaced = context.replace and name not in CASE_COLUMNS
        is_kept = ~(context.is_stated(rows, name) | is_replaced) | (name in REQUIRED_COLUMNS)
        return pl.coalesce(value, pl.when(is_kept).then(old_rows[name])).alias(name)

    customer_no = pl.when(pl.col("customer_id").is_null()).then(old_rows["customer_no"])
    return rows.select(
        "id", *map(merge_column, names), customer_no=customer_no.otherwise("customer_no")
    )


def _merge_utilities(
    connection: Connection, new_rows: pl.DataFrame, old_rows: pl.DataFrame
) -> pl.DataFrame:
    """Infer the missing utilities. An inferred one changes only with the campaign or customer."""
    is_kept = (
        pl.col("utility_source").is_in(["customer", "default"])
        & (pl.col("customer_no") == old_rows["customer_no"])
        & (old_rows["utility_source"] != "stated")
    )
    return fill_utilities(connection, new_rows).with_columns(
        pl.when(is_kept).then(old_rows[name]).otherwise(name).alias(name)
        for name in ("utility", "utility_source")
    )


def _write_corrections(connection: Connection, rows: pl.DataFrame, context: WriteContext) -> None:
    """Archive the inspections with the `id`s of `rows`, update them, and queue their events."""
    is_corrected = match_ids(inspections, rows["id"])
    archive_versions(connection, is_corrected, context.import_id, context.actor)
    source = _select_rows(attributes.encode_attributes(rows)).subquery()
    values: dict[str, ColumnElement[Any]] = {
        name: value for name, value in source.c.items() if name != "id"
    }
    values["attributes"] = func.jsonb_strip_nulls(source.c.attributes.cast(JSONB))
    statement = update(inspections).where(inspections.c.id == source.c.id)
    try:
        connection.execute(statement.values(values | {"import_id": context.import_id}))
    except IntegrityError as error:
        if not isinstance(error.orig, psycopg.errors.UniqueViolation):
            raise
        raise ConflictError(
            gettext(
                "Nothing was stored: another inspection has this inspection_id, or this "
                "customer_id, utility and inspected_on. Correct or void that one first."
            )
        ) from error
    enqueue_stored_outcome_events(connection, "outcome.corrected", is_corrected)


def _select_rows(rows: pl.DataFrame) -> Select[*tuple[Any, ...]]:
    """Select `rows` as a relation, with the column types of `inspections`. JSON stays text."""
    columns = (
        column(name, Text() if name == "attributes" else inspections.c[name].type)
        for name in rows.columns
    )
    relation = func.json_to_recordset(literal(rows.write_json()).cast(JSON)).table_valued(*columns)
    return select(relation.render_derived(with_types=True))
