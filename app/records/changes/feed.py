"""What the change feeds share: their pages, their windows of the log, and its retention.

A feed returns the current state of each record that was written between two Postgres snapshots.
A transaction that commits late is in the next window, whatever its id and its timestamps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Text,
    delete,
    func,
    insert,
    literal,
    select,
)

from app.db.pagination import Page
from app.records.changes.feed_cursors import (
    FeedCheckpoint,
    FeedCursor,
    advance_checkpoint,
    create_checkpoint,
)
from app.records.changes.feed_tables import feed_log

FEED_RETENTION = timedelta(90)
# It joins a list's own cursor and the change cursor of its first page. Neither contains it.
_CURSOR_SEPARATOR = "."


class FeedRequest(BaseModel):
    """The query parameter that turns a list into a change feed."""

    changed_after: str | None = Field(
        None,
        description="The `change_cursor` of an earlier response: return only what was created, "
        "corrected or voided since. A 410 means that you must start again without it.",
    )


class FeedPage[Item, Tombstone](Page[Item]):
    """One page of a list, or of its changes."""

    deleted: list[Tombstone] = Field(
        description="With `changed_after`: the records to delete from your copy, if it has them."
    )
    change_cursor: str | None = Field(
        description="Pass it as `changed_after` to get the later changes. Every page of a list "
        "without `changed_after` has that of its first page."
    )


@dataclass(frozen=True)
class FeedWindow:
    """The transactions that `end` saw, and that the start of `cursor` did not."""

    cursor: FeedCursor
    end: FeedCheckpoint

    @classmethod
    def open(cls, snapshot: Connection, cursor: str, customers: ColumnElement[bool]) -> FeedWindow:
        """Validate `cursor`, and resume its window or open the next. See `advance_checkpoint`."""
        decoded = FeedCursor.decode(cursor)
        current = advance_checkpoint(snapshot, decoded.start, customers)
        if decoded.end:
            advance_checkpoint(snapshot, decoded.end, customers)
        return cls(decoded, decoded.end or current)

    def match_log_rows(self) -> ColumnElement[bool]:
        """Build the SQL condition that a row of `feed_log` is in the window."""
        transaction_id = feed_log.c.transaction_id
        return (
            self.cursor.start.match_unseen(transaction_id)
            & (transaction_id < self.end.xmax)
            & transaction_id.not_in(self.end.xip)
        )

    def build_page[Item, Tombstone](
        self, items: list[Item], deleted: list[Tombstone], **position: Any
    ) -> FeedPage[Item, Tombstone]:
        """Build a page. `position` has the field of `FeedCursor` to resume at, if any."""
        if position:
            cursor = FeedCursor(start=self.cursor.start, end=self.end, **position).encode()
        else:
            cursor = FeedCursor(start=self.end).encode()
        next_cursor = cursor if position else None
        return FeedPage(items=items, deleted=deleted, next_cursor=next_cursor, change_cursor=cursor)


def create_change_cursor(snapshot: Connection, customers: ColumnElement[bool]) -> str:
    """Return the cursor for the changes that `snapshot` does not see. See `create_checkpoint`."""
    return FeedCursor(start=create_checkpoint(snapshot, customers)).encode()


def list_with_change_cursor[Item](
    snapshot: Connection,
    cursor: str | None,
    customers: ColumnElement[bool],
    list_page: Callable[[str | None], Page[Item]],
) -> FeedPage[Item, Any]:
    """Return `list_page` of the list's own cursor, with the change cursor of its first page.

    That of a later page would miss a change to a record on an earlier one.
    """
    list_cursor, _, change_cursor = (cursor or "").partition(_CURSOR_SEPARATOR)
    if not cursor:
        change_cursor = create_change_cursor(snapshot, customers)
    page = list_page(list_cursor or None)
    return FeedPage(
        items=page.items,
        deleted=[],
        next_cursor=page.next_cursor and f"{page.next_cursor}{_CURSOR_SEPARATOR}{change_cursor}",
        change_cursor=change_cursor or None,
    )


def delete_expired_feed_rows(connection: Connection) -> None:
    """Replace the rows older than `FEED_RETENTION` with one that invalidates their cursors."""
    is_expired = feed_log.c.created_at < func.now() - FEED_RETENTION
    expired = delete(feed_log).where(is_expired).returning(feed_log.c.transaction_id).cte()
    # `pg_restore` may have brought rows with the id of a transaction that has yet to start.
    xmax = func.pg_snapshot_xmax(func.pg_current_snapshot()).cast(Text).cast(BigInteger)
    marker = (
        select(func.max(expired.c.transaction_id), literal("expired"))
        .where(expired.c.transaction_id < xmax)
        .having(func.count() > 0)
    )
    statement = insert(feed_log).from_select(["transaction_id", "kind"], marker)
    connection.execute(statement.add_cte(expired))
