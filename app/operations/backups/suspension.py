"""Suspending keys and webhooks: a backup may hold some that were revoked or removed since."""

from sqlalchemy import Connection, Table, func, select, update

from app.core.errors import NotFoundError
from app.operations.backups.schemas import AccessIds
from app.platform.auth.tables import IS_VALID_KEY, api_keys
from app.platform.webhooks.tables import webhooks


def suspend_access(connection: Connection) -> None:
    """Suspend every valid key, and so its sessions and sign-in links, and every webhook."""
    connection.execute(update(api_keys).where(IS_VALID_KEY).values(suspended_at=func.now()))
    connection.execute(update(webhooks).values(suspended_at=func.now()))


def list_suspended(connection: Connection) -> AccessIds:
    """Return the suspended webhooks, and the suspended keys that are not revoked."""

    def list_ids(table: Table, **filters: None) -> list[int]:
        suspended = select(table.c.id).where(table.c.suspended_at.is_not(None))
        return list(connection.scalars(suspended.filter_by(**filters).order_by(table.c.id)))

    return AccessIds(keys=list_ids(api_keys, revoked_at=None), webhooks=list_ids(webhooks))


def resume_access(connection: Connection, selected: AccessIds) -> None:
    """Resume `selected`. Raise `NotFoundError` if any of them is not suspended."""
    suspended = list_suspended(connection)
    for table, noun, ids, suspended_ids in (
        (api_keys, "key", selected.keys, suspended.keys),
        (webhooks, "webhook", selected.webhooks, suspended.webhooks),
    ):
        if unknown_ids := set(ids) - set(suspended_ids):
            raise NotFoundError(f"There is no suspended {noun} {min(unknown_ids)}.")
        connection.execute(update(table).where(table.c.id.in_(ids)).values(suspended_at=None))
