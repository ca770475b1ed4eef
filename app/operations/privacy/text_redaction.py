"""Redaction of text and JSON columns whose rows are not about a customer but may name one."""

import json
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Text, delete, or_, select, true, update

from app.campaigns.tables import campaigns
from app.ingestion.tables import imports, mappings
from app.modeling.training.tables import models
from app.operations.audit.tables import audit_log
from app.operations.privacy.data_subject import DataSubject
from app.operations.schedules.tables import schedules
from app.platform.idempotency.tables import stored_responses
from app.platform.jobs.schemas import UNFINISHED_STATUSES
from app.platform.jobs.tables import jobs
from app.reporting.evaluations.tables import evaluations


@dataclass(frozen=True)
class RedactableColumn:
    """A text or JSON column, in a table with a primary key."""

    column: Column[Any]
    redact: Callable[[DataSubject, Any], Any] = DataSubject.redact_text
    where: ColumnElement[bool] = field(default_factory=true)

    def iter_redactions(
        self, connection: Connection, subject: DataSubject
    ) -> Iterator[tuple[Any, Any]]:
        """Yield the primary key and the redacted value of each row that names `subject`."""
        spellings = {
            *subject.terms,
            *(json.dumps(term, ensure_ascii=False)[1:-1] for term in subject.terms),
        }
        text = self.column.cast(Text)
        contains_term = or_(*(text.icontains(spelling, autoescape=True) for spelling in spellings))
        primary_key = self.column.table.primary_key
        query = select(self.column, *primary_key).where(self.where, contains_term)
        for value, *key in connection.execute(query).all():
            if (redacted := self.redact(subject, value)) != value:
                yield dict(zip(primary_key.columns.keys(), key, strict=True)), redacted


REDACTABLE_COLUMNS = [
    # A job that was submitted after the erasure counts as new data, and keeps its request.
    RedactableColumn(jobs.c.request, where=jobs.c.status.not_in(UNFINISHED_STATUSES)),
    RedactableColumn(jobs.c.result),
    RedactableColumn(jobs.c.error),
    RedactableColumn(imports.c.file_name),
    RedactableColumn(campaigns.c.name),
    RedactableColumn(campaigns.c.notes),
    RedactableColumn(campaigns.c.request),
    RedactableColumn(audit_log.c.subject),
    RedactableColumn(stored_responses.c.answer),
    RedactableColumn(schedules.c.request, DataSubject.redact_id),
    RedactableColumn(models.c.card, DataSubject.redact_id),
    RedactableColumn(evaluations.c.document, DataSubject.redact_id),
]


def find_mentions(connection: Connection, subject: DataSubject) -> list[dict[str, Any]]:
    """Return the column and key of each mention, but not its text, which may name others."""
    return [
        {"in": str(location.column), **key}
        for location in REDACTABLE_COLUMNS
        for key, _ in location.iter_redactions(connection, subject)
    ] + [
        {"in": mappings.name, "name": name} for name in _list_subject_mappings(connection, subject)
    ]


def redact_mentions(connection: Connection, subject: DataSubject) -> Counter[str]:
    """Redact each mention, delete the customer's mappings, and return counts by column."""
    counts = Counter[str]()
    for location in REDACTABLE_COLUMNS:
        for key, redacted in location.iter_redactions(connection, subject):
            row = update(location.column.table).filter_by(**key)
            counts[str(location.column)] += connection.execute(
                row.values({location.column.name: redacted})
            ).rowcount
    statement = delete(mappings).where(
        mappings.c.name.in_(_list_subject_mappings(connection, subject))
    )
    counts[mappings.name] = connection.execute(statement).rowcount
    return counts


def _list_subject_mappings(connection: Connection, subject: DataSubject) -> list[str]:
    """Return the names of the import mappings that have the customer's id as a constant."""
    documents = {row.name: tomllib.loads(row.toml) for row in connection.execute(select(mappings))}
    return [name for name, document in documents.items() if subject.redact_id(document) != document]
