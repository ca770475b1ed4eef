"""The roles that may start, and therefore cancel, each kind of job."""

from collections.abc import Mapping
from typing import Any

from app.platform.auth.roles import ADMIN_ROLES, ANALYST_ROLES, OFFICE_ROLES, Role

# A kind that is not listed is for admins. A scoring job may start a retraining.
_ROLES_BY_KIND: dict[str, tuple[Role, ...]] = {
    **dict.fromkeys(
        ["import", "training", "retraining", "scoring", "campaign", "evaluation"], OFFICE_ROLES
    ),
    "undo": ANALYST_ROLES,
}


def can_start_job(role: Role, kind: str, request: Mapping[str, Any]) -> bool:
    """Return whether `role` may start a job of `kind` with the JSON `request`."""
    if kind == "training" and request["activate"] and not request["if_better"]:
        return role in ANALYST_ROLES
    return role in _ROLES_BY_KIND.get(kind, ADMIN_ROLES)
