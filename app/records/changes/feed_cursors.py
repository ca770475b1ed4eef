"""The cursors of the change feeds: encoding them, and detecting those that are no longer valid."""

import base64
import hashlib
from typing import Annotated, Self
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    exists,
    func,
    literal,
    literal_column,
    select,
)

from app.core.errors import GoneError, InvalidInputError
from app.db.scope import get_regions, suspend_scope
from app.records.changes.feed_tables import feed_log
from app.records.changes.service import CHECKPOINT
from app.records.changes.tables import change_log
from app.records.common.tables import customer_numbers
from app.records.inspections.tables import IS_UNACCEPTED, submissions
from models.i18n.translation import gettext

_Int64 = Annotated[int, Field(ge=0, lt=2**63)]
_Int32 = Annotated[int, Field(ge=-1, lt=2**31)]
# The `transaction_id` and `id` of a row of `feed_log`, and an inspection and a customer in it.
LogPosition = tuple[_Int64, _Int64, UUID, _Int32]
# A point-in-time recovery or a failover starts a new timeline, which reuses transaction ids.
_SELECT_CHECKPOINT = select(
    CHECKPOINT, literal_column("(SELECT timeline_id FROM pg_control_checkpoint())", BigInteger)
)


class RegionMembership(BaseModel):
    """A digest of the customers that a caller who is limited to `regions` can see."""

    regions: tuple[str, ...]
    # Later customers are not in the digest: all their records are in the feed anyway.
    max_customer_no: _Int32
    digest: int


class FeedCheckpoint(BaseModel):
    """A Postgres snapshot. Transaction ids are comparable only within one `epoch`."""

    epoch: str
    xmin: _Int64
    xmax: _Int64
    # The transactions from `xmin` to `xmax` that were in progress.
    xip: list[_Int64]
    membership: RegionMembership | None = None

    def match_unseen(self, transaction_id: ColumnElement[int]) -> ColumnElement[bool]:
        """Build the SQL condition that this snapshot did not see `transaction_id`."""
        is_unfinished = (transaction_id >= self.xmax) | transaction_id.in_(self.xip)
        return (transaction_id >= self.xmin) & is_unfinished


class FeedCursor(BaseModel):
    """A client's position. It has every change that `start` saw."""

    model_config = ConfigDict(extra="forbid")

    start: FeedCheckpoint
    # Set between the pages of the changes from `start` to `end`, with that feed's last position.
    end: FeedCheckpoint | None = None
    log_position: LogPosition | None = None
    rank: _Int32 | None = None

    def encode(self) -> str:
        """Return the cursor as URL-safe text."""
        document = self.model_dump_json(exclude_none=True).encode()
        return base64.urlsafe_b64encode(document).decode().rstrip("=")

    @classmethod
    def decode(cls, cursor: str) -> Self:
        """Parse the result of `encode`, or raise `InvalidInputError`."""
        try:
            return cls.model_validate_json(base64.urlsafe_b64decode(cursor + "=="))
        except ValueError as error:
            raise build_invalid_cursor_error() from error


def build_invalid_cursor_error() -> InvalidInputError:
    """Build the error for a cursor that this feed did not issue."""
    return InvalidInputError(
        gettext(
            "The cursor is invalid. Pass the change_cursor of an earlier response as "
            "changed_after. A call without changed_after returns the first one."
        )
    )


def create_checkpoint(snapshot: Connection, customers: ColumnElement[bool]) -> FeedCheckpoint:
    """Return the checkpoint of the read-only `snapshot`.

    `customers` is a condition on `customer_numbers` for those whose records the feed can have.
    """
    return _add_membership(snapshot, _read_checkpoint(snapshot), customers)


def advance_checkpoint(
    snapshot: Connection, previous: FeedCheckpoint, customers: ColumnElement[bool]
) -> FeedCheckpoint:
    """Return the result of `create_checkpoint`, if the feed has every change since `previous`.

    Raises:
        GoneError: The database was restored, the changes have expired, or a customer has entered
            or left the caller's regions.
    """
    current = _read_checkpoint(snapshot)
    if previous.epoch != current.epoch or previous.xmax > current.xmax:
        raise _build_gone_error(
            gettext("The cursor is from before a restore, or from another database.")
        )
    has_expired = exists().where(
        feed_log.c.kind == "expired",
        feed_log.c.transaction_id >= previous.xmin,
        feed_log.c.transaction_id < current.xmax,
    )
    if snapshot.scalar(select(has_expired)):
        raise _build_gone_error(gettext("The cursor is older than the changes that are kept."))
    membership = previous.membership
    if (membership.regions if membership else None) != get_regions(snapshot):
        raise _build_gone_error(gettext("The cursor is of a key with other regions."))
    if membership is None:
        return current
    has_customer_writes = exists().where(
        change_log.c.record == "customers", change_log.c.transaction_id >= previous.xmin
    )
    if not snapshot.scalar(select(has_customer_writes)):
        return _add_membership(snapshot, current, customers, membership.digest)
    if _compute_digest(snapshot, customers, membership.max_customer_no) != membership.digest:
        raise _build_gone_error(
            gettext("A customer has entered or left your regions, or was erased.")
        )
    return _add_membership(snapshot, current, customers)


def _build_gone_error(cause: str) -> GoneError:
    remedy = gettext(
        "Start again: list everything without changed_after, replace your copy, and continue "
        "from that list's change_cursor."
    )
    return GoneError(f"{cause} {remedy}")


def _read_checkpoint(snapshot: Connection) -> FeedCheckpoint:
    checkpoint, timeline_id = snapshot.execute(_SELECT_CHECKPOINT).one()
    epoch, transaction_ids = checkpoint.split()
    xmin, xmax, xip = transaction_ids.split(":")
    return FeedCheckpoint(
        epoch=hashlib.sha256(f"{epoch} {timeline_id}".encode()).hexdigest()[:16],
        xmin=xmin,
        xmax=xmax,
        xip=xip.split(",") if xip else [],
    )


def _add_membership(
    snapshot: Connection,
    checkpoint: FeedCheckpoint,
    customers: ColumnElement[bool],
    known_digest: int | None = None,
) -> FeedCheckpoint:
    if (regions := get_regions(snapshot)) is None:
        return checkpoint
    with suspend_scope(snapshot):
        max_customer_no = snapshot.scalar(select(func.max(customer_numbers.c.customer_no))) or -1
    if known_digest is None:
        known_digest = _compute_digest(snapshot, customers, max_customer_no)
    membership = RegionMembership(
        regions=regions, max_customer_no=max_customer_no, digest=known_digest
    )
    return checkpoint.model_copy(update={"membership": membership})


def _compute_digest(
    snapshot: Connection, customers: ColumnElement[bool], max_customer_no: int
) -> int:
    """Hash the set of visible `customers` up to `max_customer_no`."""
    customer = customer_numbers.c
    # A submission can precede its customer, who then brings it into a region without a write.
    submitted_ids = select(submissions.c.customer_id).where(
        IS_UNACCEPTED, submissions.c.review_reason == "unknown_customer"
    )
    is_covered = (customer.customer_no <= max_customer_no) | customer.customer_id.in_(submitted_ids)
    digest = func.bit_xor(func.hashint4extended(customer.customer_no, literal(0, BigInteger)))
    return snapshot.scalar(select(digest).where(customers, is_covered)) or 0
