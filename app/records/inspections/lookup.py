"""Reading inspections of every review status, for the callers that show that status."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from sqlalchemy import Connection, Select, Table, Text, literal, null, select, true, union_all

from app.core.errors import NotFoundError
from app.db.pagination import Page, RowDict, paginate_query, restrict_to_page
from app.records.inspections import service
from app.records.inspections.keys import match_keys, parse_uuid
from app.records.inspections.schemas import InspectionVersion, ReviewFilter
from app.records.inspections.submissions import CONTENT_COLUMNS, find_unaccepted, format_submissions
from app.records.inspections.tables import (
    IS_LAST_SUBMISSION,
    IS_UNACCEPTED,
    inspections,
    submissions,
    versions,
)
from models.i18n.translation import gettext


@dataclass(frozen=True)
class InspectionReference:
    """The `id` of an inspection, and the name of the API key that recorded it."""

    id: UUID
    recorded_by: str | None


def resolve_key(
    connection: Connection, key: str | UUID, inspector: str | None = None
) -> InspectionReference:
    """Find the inspection whose `id` or `inspection_id` is `key`, even if it is voided.

    A submission may share its `inspection_id` with other records. The order of precedence is: those
    recorded by `inspector`, a match of `id`, the accepted one, the voided one, the first submitted.
    """
    sources = (
        (inspections, true()),
        (versions, versions.c.voided),
        (submissions, IS_LAST_SUBMISSION),
    )
    query = union_all(
        *(
            select(
                *source.c["id", "recorded_by", "recorded_at"], literal(index).label("precedence")
            ).where(is_last_version, match_keys(source, [key]))
            for index, (source, is_last_version) in enumerate(sources)
        )
    )
    if not (matches := connection.execute(query.order_by("precedence", "recorded_at")).all()):
        raise NotFoundError(gettext("There is no inspection {key!r}.", key=str(key)))
    inspector_matches = [
        row for row in matches if inspector is not None and row.recorded_by == inspector
    ]
    best_match = min(inspector_matches or matches, key=lambda row: row.id != parse_uuid(key))
    return InspectionReference(best_match.id, best_match.recorded_by)


def get_record(connection: Connection, inspection_uuid: UUID) -> RowDict:
    """Return the current version of an inspection of any review status, for the office."""
    if submission := find_unaccepted(connection, inspection_uuid):
        return format_submissions(connection, [submission], for_office=True)[0]
    return service.get_inspection(connection, inspection_uuid)


def lock_record(connection: Connection, inspection_uuid: UUID) -> None:
    """Lock an inspection of any review status, or raise `NotFoundError` if it is voided.

    The lock keeps an undo from deleting the inspection before a new file of it is committed.
    """
    if not find_unaccepted(connection, inspection_uuid, for_update=True):
        service.get_inspection(connection, inspection_uuid, for_update=True)


def select_records(filters: ReviewFilter) -> dict[Table, Select[*tuple[Any, ...]]]:
    """Select the rows of each table that match `filters`, in the columns of `format_records`."""
    branches = {
        inspections: select(
            *inspections.c[*CONTENT_COLUMNS],
            literal("accepted").label("review_status"),
            null().cast(Text).label("review_reason"),
        ),
        submissions: select(
            *submissions.c[*CONTENT_COLUMNS, "review_status", "review_reason"]
        ).where(IS_UNACCEPTED),
    }
    for source, query in branches.items():
        conditions = service.build_conditions(source, filters)
        if filters.review_status:
            conditions.append(query.selected_columns.review_status == filters.review_status)
        branches[source] = query.where(*conditions)
    return branches


def list_records(connection: Connection, filters: ReviewFilter) -> Page[RowDict]:
    """List the inspections of any review status for the office, the latest first."""
    page_queries = [
        restrict_to_page(query, [source.c.inspected_on, source.c.id], filters, descending=True)
        for source, query in select_records(filters).items()
    ]
    rows = union_all(*page_queries).subquery()
    order = [rows.c.inspected_on, rows.c.id]
    page = paginate_query(connection, select(rows), order, filters, descending=True)
    items = format_records(connection, page.items, for_office=True)
    return Page(items=items, next_cursor=page.next_cursor)


def format_records(
    connection: Connection, rows: Sequence[RowDict], *, for_office: bool = False
) -> list[RowDict]:
    """Format a mix of accepted versions and of submissions, which have a `review_reason`."""
    submitted = [row for row in rows if row.get("review_reason")]
    formatted_submissions = iter(format_submissions(connection, submitted, for_office=for_office))
    accepted = [row for row in rows if not row.get("review_reason")]
    formatted_inspections = iter(service.format_inspections(connection, accepted))
    return [
        next(formatted_submissions if row.get("review_reason") else formatted_inspections)
        for row in rows
    ]


def list_history(connection: Connection, inspection_uuid: UUID) -> list[InspectionVersion]:
    """Return every version, oldest first: those that were pending, the review, and later ones."""
    accepted = service.list_versions(connection, inspection_uuid)
    query = select(submissions).filter_by(id=inspection_uuid)
    query = query.order_by(submissions.c.superseded_at.nulls_last())
    if not (rows := [dict(row) for row in connection.execute(query).mappings()]):
        return accepted
    last = rows[-1]
    formatted = format_submissions(connection, rows)
    defaults = {"import_id": None, "current": False, "voided": False}
    timestamps = [last["recorded_at"], *(row["superseded_at"] for row in rows[:-1])]
    history = [
        InspectionVersion.model_validate(
            defaults
            | {"recorded_at": timestamp, "recorded_by": last["recorded_by"]}
            | {"visit": inspection | {"review_status": "pending"}}
        )
        for inspection, timestamp in zip(formatted, timestamps, strict=True)
    ]
    review = {"recorded_at": last["reviewed_at"], "recorded_by": last["reviewed_by"]}
    if accepted:
        return [*history, accepted[0].model_copy(update=review), *accepted[1:]]
    if last["review_status"] == "rejected":
        history.append(
            InspectionVersion.model_validate(defaults | review | {"visit": formatted[-1]})
        )
    history[-1].current = True
    return history
