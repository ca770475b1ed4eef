"""The change feed of inspections."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal
from uuid import UUID

import polars as pl
from pydantic import BaseModel, Field
from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Integer,
    Row,
    Select,
    Uuid,
    and_,
    case,
    column,
    exists,
    func,
    literal,
    select,
    true,
    tuple_,
    union_all,
)

from app.db.pagination import MAX_PAGE_SIZE, RowDict
from app.db.scope import get_regions
from app.records.changes.feed import FeedPage, FeedRequest, FeedWindow, list_with_change_cursor
from app.records.changes.feed_cursors import LogPosition, build_invalid_cursor_error
from app.records.changes.feed_tables import feed_log
from app.records.common.tables import customer_numbers
from app.records.inspections import lookup
from app.records.inspections.keys import match_ids
from app.records.inspections.schemas import ReviewFilter
from app.records.inspections.tables import IS_UNACCEPTED, inspections, submissions, versions

_FIRST_POSITION: LogPosition = (0, 0, UUID(int=0), -1)


class InspectionFeedRequest(FeedRequest, ReviewFilter):
    """The query parameters of the inspection list and of its changes."""


class InspectionTombstone(BaseModel):
    """An inspection that is no longer in the list."""

    id: UUID
    inspection_id: str | None = Field(description="Null if `cause` is `deleted`.")
    cause: Literal["voided", "deleted", "unmatched"] = Field(
        description="`deleted` is an undo, an erasure, or a correction to a customer outside your "
        "regions. `unmatched` is a changed inspection that does not match the filters."
    )


def list_inspection_feed(
    snapshot: Connection, request: InspectionFeedRequest
) -> FeedPage[RowDict, InspectionTombstone]:
    """Return a page of the inspections or, with `changed_after`, of their changes.

    The changes are in the order of their transaction ids. A page has each inspection once.
    """
    customers: ColumnElement[bool] = true()
    if request.customer_id is not None:
        customers = customer_numbers.c.customer_id == request.customer_id
    if request.changed_after is None:
        return list_with_change_cursor(
            snapshot,
            request.cursor,
            customers,
            lambda cursor: lookup.list_records(
                snapshot, request.model_copy(update={"cursor": cursor})
            ),
        )
    window = FeedWindow.open(snapshot, request.cursor or request.changed_after, customers)
    if window.cursor.end and not window.cursor.log_position:
        raise build_invalid_cursor_error()
    changes: dict[UUID, RowDict | InspectionTombstone] = {}
    resume_at = {}
    for position, change in _iter_changes(snapshot, window, request):
        inspection_uuid = position[2]
        if len(changes) == request.limit and inspection_uuid not in changes:
            resume_at = {"log_position": position}
            break
        changes[inspection_uuid] = change
    items = [change for change in changes.values() if isinstance(change, dict)]
    deleted = [change for change in changes.values() if not isinstance(change, dict)]
    return window.build_page(items, deleted, **resume_at)


def match_finding_dependents(source: FromClause) -> ColumnElement[bool]:
    """Build the SQL condition that the `ntl_type` of a row depends on the table of findings."""
    return and_(
        source.c.outcome == "ntl", source.c.ntl_type.is_(None), source.c.finding.is_not(None)
    )


def _iter_changes(
    snapshot: Connection, window: FeedWindow, filters: ReviewFilter
) -> Iterator[tuple[LogPosition, RowDict | InspectionTombstone]]:
    """Yield each entry of `window` that concerns the caller, from the cursor's position on."""
    position = window.cursor.log_position or _FIRST_POSITION
    batch_size = filters.limit + 1
    # The planner expects 10 entries per row, and would sort the rest of the window for each page.
    # It now sorts incrementally, a row of the log at a time.
    snapshot.exec_driver_sql("SET LOCAL enable_sort = off")
    while True:
        entries = snapshot.execute(
            _select_entries(snapshot, window, position, batch_size + 1)
        ).all()
        entries, next_entries = entries[:batch_size], entries[batch_size:]
        changes = _resolve_entries(snapshot, entries, filters) if entries else {}
        for entry in entries:
            if change := changes.get(entry.inspection_uuid):
                yield _get_position(entry), change
        if not next_entries:
            return
        position = _get_position(next_entries[0])
        # Filters and regions may drop most entries.
        batch_size = min(2 * batch_size, MAX_PAGE_SIZE)


def _get_position(entry: Row[*tuple[Any, ...]]) -> LogPosition:
    return entry.transaction_id, entry.id, entry.inspection_uuid, entry.customer_no


def _select_entries(
    snapshot: Connection, window: FeedWindow, position: LogPosition, count: int
) -> Select[*tuple[Any, ...]]:
    """Select `count` entries from `position` on: a row per inspection in each row of `feed_log`.

    The columns are the parts of `LogPosition`, and `may_be_copied`: whether the caller may have
    received an earlier state of that inspection.
    """
    log = feed_log.c
    log_key = tuple_(log.transaction_id, log.id)
    first_key = tuple_(*(literal(value, log.id.type) for value in position[:2]))
    first_uuid = case((log_key == first_key, literal(position[2])), else_=literal(UUID(int=0)))
    logged = func.unnest(log.inspection_uuids, log.customer_nos).table_valued(
        column("inspection_uuid", Uuid), column("customer_no", Integer)
    )
    dependents = (
        (inspections, "findings", match_finding_dependents(inspections)),
        (submissions, "findings", match_finding_dependents(submissions) & IS_UNACCEPTED),
        (inspections, "attribute_types", inspections.c.attributes != {}),
    )
    entry = union_all(
        select(logged.render_derived())
        .where(log.inspection_uuids.is_not(None))
        .correlate(feed_log),
        *(
            select(source.c.id, literal(-1))
            .where(log.kind == kind, condition, source.c.id >= first_uuid)
            .order_by(source.c.id)
            .limit(count)
            .correlate(feed_log)
            for source, kind, condition in dependents
        ),
    ).lateral()
    may_be_copied = log.kind == "modified"
    if get_regions(snapshot) is not None:
        # The scope hides the customers of other regions, and nullifies their `sender_regions`.
        is_visible = select(true()).where(customer_numbers.c.customer_no == entry.c.customer_no)
        may_be_copied &= log.sender_regions.is_not(None) | exists(is_visible.offset(0))
    order = (log.transaction_id, log.id, entry.c.inspection_uuid, entry.c.customer_no)
    return (
        select(*order, may_be_copied.label("may_be_copied"))
        .join_from(feed_log, entry, true())
        .where(window.match_log_rows(), log_key >= first_key, tuple_(*order) >= position)
        .order_by(*order)
        .limit(count)
    )


def _resolve_entries(
    snapshot: Connection, entries: Sequence[Row[*tuple[Any, ...]]], filters: ReviewFilter
) -> dict[UUID, RowDict | InspectionTombstone]:
    """Return by `id` each matching inspection, and a tombstone for any other that may be copied."""
    ids = pl.Series([str(entry.inspection_uuid) for entry in entries])
    branches = lookup.select_records(filters)
    query = union_all(*(rows.where(match_ids(source, ids)) for source, rows in branches.items()))
    rows = [dict(row) for row in snapshot.execute(query).mappings()]
    records = {row["id"]: row for row in lookup.format_records(snapshot, rows, for_office=True)}
    missing_ids = {entry.inspection_uuid for entry in entries if entry.may_be_copied} - {*records}
    return {**records, **_build_tombstones(snapshot, missing_ids)}


def _build_tombstones(snapshot: Connection, uuids: set[UUID]) -> dict[UUID, InspectionTombstone]:
    if not uuids:
        return {}
    ids = pl.Series([str(uuid) for uuid in uuids])
    sources = (
        (inspections, true(), "unmatched"),
        (submissions, IS_UNACCEPTED, "unmatched"),
        (versions, versions.c.voided, "voided"),
    )
    query = union_all(
        *(
            select(*source.c["id", "inspection_id"], literal(cause).label("cause")).where(
                condition, match_ids(source, ids)
            )
            for source, condition, cause in sources
        )
    )
    deleted = {
        uuid: InspectionTombstone(id=uuid, inspection_id=None, cause="deleted") for uuid in uuids
    }
    rows = snapshot.execute(query).mappings()
    return deleted | {row["id"]: InspectionTombstone(**row) for row in rows}
