"""Webhook events about inspections."""

from collections.abc import Iterable, Iterator

from sqlalchemy import ColumnElement, Connection, select

from app.db.pagination import RowDict
from app.platform.webhooks.events import WebhookEvent
from app.platform.webhooks.outbox import enqueue_webhook_event
from app.records.inspections.findings import resolve_loss_types
from app.records.inspections.schemas import CASE_COLUMNS
from app.records.inspections.tables import inspections

# Notes, names and attributes are not sent.
EVENT_FIELDS = (
    *("id", "inspection_id", "customer_id", "utility", "campaign_id"),
    *("inspected_on", "outcome", "ntl_type", "recovered", *CASE_COLUMNS),
)


def enqueue_outcome_events(
    connection: Connection, event: WebhookEvent, rows: Iterable[RowDict]
) -> None:
    """Queue `event` for each of `rows`, whose `ntl_type` is already derived from the finding."""
    enqueue_webhook_event(
        connection, event, ({name: row[name] for name in EVENT_FIELDS} for row in rows)
    )


def enqueue_stored_outcome_events(
    connection: Connection, event: WebhookEvent, condition: ColumnElement[bool]
) -> None:
    """Queue `event` for each inspection that meets `condition`. With no listener, none is read."""

    def read_rows() -> Iterator[RowDict]:
        query = select(*inspections.c[*EVENT_FIELDS, "finding"]).where(condition)
        rows = [dict(row) for row in connection.execute(query).mappings()]
        for row, ntl_type in zip(rows, resolve_loss_types(connection, rows), strict=True):
            yield row | {"ntl_type": ntl_type}

    enqueue_outcome_events(connection, event, read_rows())
