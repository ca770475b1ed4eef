"""Who recorded and changed what, reduced to what a customer may read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from app.records.inspections.schemas import Attachment, EvidenceFile, InspectionVersion
from app.records.inspections.version_changes import compare_versions

# A change of these is listed with its values.
VALUED_FIELDS = ("inspected_on", "outcome", "ntl_type", "utility", "meter_index", "recovered")
# A change of these is listed without values. An earlier text may name someone else.
NAMED_FIELDS = ("customer_id", "inspection_id", "finding", "inspector", "meter_id", "site_address")

type VersionAction = Literal["recorded", "corrected", "accepted", "rejected", "voided"]
type FileAction = Literal["photo_added", "photo_removed", "attachment_added", "attachment_removed"]


@dataclass(frozen=True)
class FieldChange:
    """A changed field. `values` has the old and the new value, unless they are withheld."""

    name: str
    values: tuple[Any, Any] | None


@dataclass(frozen=True)
class HistoryRow:
    """One action on a case. `actor` is None if it is unknown, as for an imported file."""

    timestamp: datetime
    actor: str | None
    action: VersionAction | FileAction | Literal["back_bill_accepted"]
    changes: list[FieldChange] = field(default_factory=list)
    # Whether a field changed that the dossier does not show.
    has_internal_changes: bool = False
    # The checksum of the file that a `FileAction` concerns.
    sha256: str | None = None


def iter_version_rows(versions: list[InspectionVersion]) -> Iterator[HistoryRow]:
    """Yield a row for each of `versions`, which are ordered from the oldest."""
    # The values of an inspection that was moved may be another customer's.
    was_moved = len({version.visit.customer_id for version in versions}) > 1
    for entry in compare_versions(versions):
        changed = {} if entry.action == "recorded" else entry.changes
        changes = [
            FieldChange(name, changed[name] if name in VALUED_FIELDS and not was_moved else None)
            for name in (*VALUED_FIELDS, *NAMED_FIELDS)
            if name in changed
        ]
        yield HistoryRow(
            entry.version.recorded_at,
            entry.version.recorded_by,
            entry.action,
            changes,
            has_internal_changes=len(changes) < len(changed),
        )


def iter_file_rows(files: Iterable[EvidenceFile]) -> Iterator[HistoryRow]:
    """Yield a row for the addition of each of `files`, and one for any removal."""
    for file in files:
        is_attachment = isinstance(file, Attachment)
        action: FileAction = "attachment_added" if is_attachment else "photo_added"
        yield HistoryRow(file.created_at, file.added_by, action, sha256=file.sha256)
        if file.removed_at:
            action = "attachment_removed" if is_attachment else "photo_removed"
            yield HistoryRow(file.removed_at, file.removed_by, action, sha256=file.sha256)
