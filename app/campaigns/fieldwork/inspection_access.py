"""Outcomes, their history and their photos, by the caller's role.

The office may access any inspection. An inspector may access only those that they recorded, and
never their `CASE_COLUMNS`.
"""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import Connection

from app.campaigns.fieldwork import intake
from app.campaigns.fieldwork.corrections import correct_own_outcome
from app.core.errors import ForbiddenError
from app.db.pagination import RowDict
from app.ingestion import inspections
from app.ingestion.inspection_batches import store_new_inspections
from app.ingestion.schemas import PostResult
from app.platform.auth.schemas import ApiKey
from app.records.inspections import evidence_files, lookup, photos
from app.records.inspections.case_columns import mask_case_columns
from app.records.inspections.schemas import CASE_COLUMNS, Inspection, InspectionVersion, Photo
from models.i18n.translation import gettext


def post_outcomes(
    connection: Connection, caller: ApiKey, outcomes: Sequence[Inspection]
) -> PostResult:
    """Store all of `outcomes` or none, and return the counts. An inspector's are triaged."""
    if caller.role == "inspector":
        return intake.receive_list(connection, caller.name, outcomes)
    return PostResult(**dict(inspections.post_inspections(connection, outcomes, caller.name)))


def post_outcome(
    connection: Connection, caller: ApiKey, outcome: Inspection
) -> tuple[RowDict, bool]:
    """Store `outcome`, and return its record and whether it is new."""
    if caller.role == "inspector":
        stored, is_new = intake.receive_outcome(connection, caller.name, outcome)
        return mask_case_columns(stored), is_new
    return inspections.post_inspection(connection, outcome, caller.name)


def post_new_outcomes(
    connection: Connection, posts: Sequence[tuple[ApiKey, Inspection]]
) -> list[RowDict | None]:
    """Store the posts of several callers. A None result marks one that needs `post_outcome`."""
    stored: dict[int, RowDict | None] = {}
    # Inspectors first: their locks must be taken before those of `increment_data_version`.
    for is_inspector, store in ((True, intake.receive_batch), (False, store_new_inspections)):
        group = {
            index: (outcome, caller.name)
            for index, (caller, outcome) in enumerate(posts)
            if (caller.role == "inspector") == is_inspector
        }
        if group:
            stored.update(zip(group, store(connection, list(group.values())), strict=True))
    return [stored[index] for index in range(len(posts))]


def correct_outcome(
    connection: Connection, caller: ApiKey, key: str, correction: Inspection
) -> RowDict:
    """Apply a replacement or an `InspectionPatch`."""
    inspection_uuid = _authorize_access(connection, caller, key)
    if caller.role == "inspector":
        return correct_own_outcome(connection, caller.name, inspection_uuid, correction)
    return inspections.correct_inspection(connection, inspection_uuid, correction, caller.name)


def list_history(connection: Connection, caller: ApiKey, key: str) -> list[InspectionVersion]:
    """Return every version of the inspection `key`, oldest first."""
    history = lookup.list_history(connection, _authorize_access(connection, caller, key))
    return _mask_history(history) if caller.role == "inspector" else history


def _mask_history(history: Sequence[InspectionVersion]) -> list[InspectionVersion]:
    """Null `CASE_COLUMNS`, and drop the versions that changed nothing else."""
    masked: list[InspectionVersion] = []
    for previous, version in zip([None, *history], history, strict=False):
        visit = version.visit.model_copy(update=dict.fromkeys(CASE_COLUMNS))
        if previous and previous.visit != version.visit and masked[-1].visit == visit:
            masked[-1].current = version.current
        else:
            masked.append(version.model_copy(update={"visit": visit}))
    return masked


def add_photo(
    connection: Connection, caller: ApiKey, key: str, content: bytes
) -> tuple[Photo, bool]:
    """Attach a photo to the inspection `key`, and return it and whether it is new."""
    inspection_uuid = _authorize_access(connection, caller, key)
    lookup.lock_record(connection, inspection_uuid)
    return photos.add_photo(connection, inspection_uuid, content, caller.name)


def list_photos(
    connection: Connection, caller: ApiKey, key: str, *, include_removed: bool
) -> list[Photo]:
    """Return the metadata of the photos of the inspection `key`."""
    inspection_uuid = _authorize_access(connection, caller, key)
    return photos.list_photos(connection, inspection_uuid, include_removed=include_removed)


def remove_photo(connection: Connection, caller: ApiKey, photo_id: UUID) -> None:
    """Mark a photo as removed. An inspector may remove only those that they added."""
    photo = photos.get_photo_metadata(connection, photo_id)
    _authorize_access(connection, caller, photo.visit_id)
    if caller.role == "inspector" and photo.added_by != caller.name:
        raise ForbiddenError(gettext("An inspector can remove only the photos that they added."))
    evidence_files.remove_file(connection, photo, caller.name)


def get_photo(connection: Connection, caller: ApiKey, photo_id: UUID) -> tuple[Photo, bytes]:
    """Return a photo's metadata and content, if `caller` may access its inspection."""
    photo, content = photos.get_photo(connection, photo_id)
    _authorize_access(connection, caller, photo.visit_id)
    return photo, content


def _authorize_access(connection: Connection, caller: ApiKey, key: str | UUID) -> UUID:
    """Return the `id` for `key`, or raise `ForbiddenError` if `caller` may not access it."""
    inspector = caller.name if caller.role == "inspector" else None
    reference = lookup.resolve_key(connection, key, inspector)
    if inspector not in (None, reference.recorded_by):
        raise ForbiddenError(
            gettext("An inspector can access only the inspections that they recorded.")
        )
    return reference.id
