"""Listing and storing meter events, and their record type."""

from collections.abc import Iterator
from datetime import date

import polars as pl
from sqlalchemy import Connection, select

from app.db.dataframes import build_in_clause, copy_frame_to_table
from app.db.pagination import Page, RowDict, paginate_query
from app.records.common import attributes
from app.records.common.customer_keys import match_customer_id
from app.records.common.record_type import (
    RecordType,
    WriteContext,
    WriteResult,
    build_future_date_check,
    build_undo_by_deletion,
    find_source_import_ids,
)
from app.records.common.types import ROW
from app.records.events.schemas import Event, EventFilter
from app.records.events.tables import events


def list_events(connection: Connection, filters: EventFilter) -> Page[RowDict]:
    """List the events that match `filters`, the latest first."""
    query = select(events).filter_by(
        **filters.model_dump(include={"utility", "event", "meter_id"}, exclude_none=True)
    )
    occurred_on = events.c.occurred_on
    query = query.where(occurred_on.between(filters.since or date.min, filters.until or date.max))
    if filters.customer_id is not None:
        query = query.where(match_customer_id(events.c.customer_no, filters.customer_id))
    page = paginate_query(connection, query, [occurred_on, events.c.id], filters, descending=True)
    return attributes.format_page(connection, "events", Event, page)


def _store_events(connection: Connection, rows: pl.DataFrame, context: WriteContext) -> WriteResult:
    """Insert the distinct `rows` that equal no stored event."""
    dates = rows["occurred_on"]
    query = select(events).where(
        build_in_clause(events.c.customer_no, rows["customer_no"].unique()),
        events.c.occurred_on.between(dates.min(), dates.max()),
    )
    stored = attributes.read_rows(connection, "events", query)
    content_columns = [name for name in stored.columns if name not in ("id", "import_id")]
    rows = pl.concat([stored.clear(), rows], how="diagonal").select(content_columns)
    rows = rows.unique(maintain_order=True)
    new_rows = rows.join(stored, content_columns, "anti", nulls_equal=True, maintain_order="left")
    copy_frame_to_table(
        connection,
        events,
        attributes.encode_attributes(new_rows.with_columns(import_id=context.import_id)),
    )
    return WriteResult(
        accepted=new_rows.height,
        effective_on=new_rows.select(pl.min("occurred_on")).item(),
        dependency_import_ids=find_source_import_ids(stored, rows, content_columns),
    )


def _export_events(connection: Connection, history: bool) -> Iterator[pl.DataFrame]:
    query = select(events).order_by("customer_no", "occurred_on", "id")
    return attributes.iter_row_batches(connection, "events", query)


EVENTS = RecordType(
    name="events",
    model=Event,
    # Rows never conflict: two rows are either duplicates or distinct events.
    key=[ROW],
    build_checks=lambda: [build_future_date_check("occurred_on")],
    complete_rows=lambda connection, rows, context: rows.with_columns(
        pl.col("utility").fill_null("electricity")
    ),
    store_rows=_store_events,
    export_rows=_export_events,
    undo_import=build_undo_by_deletion(events),
)
