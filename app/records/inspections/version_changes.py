"""The differences between consecutive versions of an inspection."""

from dataclasses import dataclass
from typing import Any, Literal

from app.records.inspections.schemas import InspectionVersion


@dataclass(frozen=True)
class HistoryEntry:
    """A version, and by field name the old and new values in which it differs from the last."""

    version: InspectionVersion
    action: Literal["recorded", "corrected", "accepted", "rejected", "voided"]
    changes: dict[str, tuple[Any, Any]]


def compare_versions(versions: list[InspectionVersion]) -> list[HistoryEntry]:
    """Return an entry for each of `versions`, which are ordered from the oldest."""
    entries = []
    old: dict[str, Any] = {}
    for version in versions:
        new = version.visit.model_dump(exclude={"id"})
        changes = {
            name: (old.get(name), new.get(name))
            for name in old | new
            if name != "review_status" and old.get(name) != new.get(name)
        }
        status = version.visit.review_status
        if version.voided or not old:
            entry = HistoryEntry(version, "voided" if version.voided else "recorded", changes)
        elif status != "pending" and status != old["review_status"]:
            entry = HistoryEntry(version, status, changes)
        else:
            entry = HistoryEntry(version, "corrected", changes)
        entries.append(entry)
        old = new
    return entries
