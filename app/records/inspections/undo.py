"""Undoing an import that created, corrected or voided inspections."""

from sqlalchemy import (
    ColumnElement,
    Connection,
    Subquery,
    delete,
    exists,
    func,
    insert,
    select,
    union_all,
    update,
)
from sqlalchemy.dialects.postgresql import distinct_on

from app.core.errors import ConflictError
from app.db.dataframes import build_in_clause, read_frame
from app.records.inspections.events import enqueue_stored_outcome_events
from app.records.inspections.keys import build_natural_key_match, match_ids
from app.records.inspections.tables import inspections, photos, submissions, versions
from app.records.inspections.versions import INSPECTION_COLUMNS
from models.i18n.translation import gettext

MAX_NAMED_INSPECTIONS = 10


def check_undo(connection: Connection, import_id: int) -> None:
    """Lock the import's inspections, and raise `ConflictError` if it cannot be undone."""
    written_ids = select(inspections.c.id).filter_by(import_id=import_id).order_by("id")
    connection.execute(select(func.count()).select_from(written_ids.with_for_update().subquery()))
    has_photos = exists().where(photos.c.visit_id == inspections.c.id)
    # The photos of an accepted submission stay with it when it becomes pending again.
    is_submitted = exists().where(submissions.c.id == inspections.c.id)
    if keys := _list_keys(connection, _is_created_by(import_id) & has_photos & ~is_submitted):
        raise ConflictError(
            f"Import {import_id} cannot be undone: attachments or photos were added to its "
            f"inspections {keys}. "
            "Void the wrong inspections instead (DELETE /v1/inspections/{id}, or meterhound "
            "inspections void), which keeps their files."
        )
    restored = _select_versions_to_restore(import_id)
    same_id = inspections.c.inspection_id == restored.c.inspection_id
    same_natural_key = (
        build_natural_key_match(inspections, restored)
        & inspections.c.inspection_id.is_(None)
        & restored.c.inspection_id.is_(None)
    )
    for same_key in (same_id, same_natural_key):
        is_duplicate = exists().where(same_key, restored.c.id != inspections.c.id)
        if keys := _list_keys(connection, is_duplicate):
            raise ConflictError(
                gettext(
                    "Import {import_id} cannot be undone: the version that it would restore has "
                    "the same key as inspection {keys}. Correct or void that one first.",
                    import_id=import_id,
                    keys=keys,
                )
            )


def undo_import(connection: Connection, import_id: int) -> None:
    """Delete the inspections that the import created, and restore the versions it superseded.

    The submissions that it accepted become pending again.
    """
    is_created = _is_created_by(import_id)
    # The rows of a file had no `outcome.posted` event.
    was_posted = inspections.c.recorded_by.is_not(None)
    enqueue_stored_outcome_events(connection, "outcome.voided", is_created & was_posted)
    connection.execute(delete(inspections).where(is_created))
    review = dict.fromkeys(("reviewed_by", "reviewed_at", "accepted_by_import_id"))
    accepted = update(submissions).filter_by(accepted_by_import_id=import_id)
    connection.execute(accepted.values(review_status="pending", **review))

    to_restore = _select_versions_to_restore(import_id)
    restored = read_frame(connection, select(*to_restore.c["version_id", "id"]))
    is_restored = build_in_clause(versions.c.version_id, restored["version_id"])
    values = {name: versions.c[name] for name in INSPECTION_COLUMNS if name != "id"}
    connection.execute(
        update(inspections).where(inspections.c.id == versions.c.id, is_restored).values(values)
    )
    voided = select(*versions.c[*INSPECTION_COLUMNS]).where(is_restored, versions.c.voided)
    connection.execute(insert(inspections).from_select(INSPECTION_COLUMNS, voided))
    connection.execute(delete(versions).where(is_restored))
    enqueue_stored_outcome_events(
        connection, "outcome.corrected", match_ids(inspections, restored["id"])
    )


def _is_created_by(import_id: int) -> ColumnElement[bool]:
    has_versions = exists().where(versions.c.id == inspections.c.id)
    return (inspections.c.import_id == import_id) & ~has_versions


def _select_versions_to_restore(import_id: int) -> Subquery:
    """Select the last superseded version of each inspection that the import corrected or voided.

    That is the version which the import superseded, unless an erasure has deleted it.
    """
    ids = union_all(
        select(inspections.c.id).filter_by(import_id=import_id).correlate(None),
        select(versions.c.id).filter_by(superseded_by_import_id=import_id).correlate(None),
    )
    query = select(versions).where(versions.c.id.in_(ids)).ext(distinct_on(versions.c.id))
    return query.order_by(versions.c.id, versions.c.version_id.desc()).subquery()


def _list_keys(connection: Connection, condition: ColumnElement[bool]) -> str:
    """Return the keys of the first inspections that meet `condition`, for an error message."""
    query = select(*inspections.c["inspection_id", "id"]).where(condition)
    rows = connection.execute(query).fetchmany(MAX_NAMED_INSPECTIONS)
    return ", ".join(str(row.inspection_id or row.id) for row in rows)
