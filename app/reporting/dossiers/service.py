"""Assembling a dossier from an allowlist, and writing it as one HTML file.

The template gets a `Dossier` and nothing else, so a new column or table reaches a customer only
if it is added here.
"""

from base64 import b64encode
from dataclasses import dataclass, fields
from datetime import UTC, date, datetime
from pathlib import Path
from uuid import UUID

from jinja2 import ChoiceLoader, PackageLoader
from sqlalchemy import Connection

from app.core.clock import get_time_zone
from app.core.errors import ConflictError
from app.core.file_writers import open_atomic
from app.db.database import Database
from app.records.common.customer_keys import get_customer_no
from app.records.inspections.attachments import list_attachments
from app.records.inspections.lookup import get_record, list_history, resolve_key
from app.records.inspections.photos import list_photos
from app.records.inspections.schemas import Attachment, Photo
from app.reporting.back_bills import wording
from app.reporting.back_bills.service import get_back_bill
from app.reporting.campaign_reports.html import create_template_environment
from app.reporting.dossiers.calculation import DossierCalculation, select_calculation
from app.reporting.dossiers.chart import list_chart_panels
from app.reporting.dossiers.exhibits import ExhibitLoader
from app.reporting.dossiers.history import HistoryRow, iter_file_rows, iter_version_rows
from app.reporting.dossiers.premises import Premises, load_premises
from app.reporting.field_names import CUSTOMER_FIELD_NAMES, INSPECTION_FIELD_NAMES, UTILITY_NAMES
from models.core.types import LossType, Utility
from models.i18n.translation import gettext


@dataclass(frozen=True)
class Visit:
    """The only columns of an inspection that reach a dossier."""

    id: UUID
    inspection_id: str | None
    customer_id: str
    utility: Utility
    inspected_on: date
    ntl_type: LossType | None
    finding: str | None
    inspector: str | None
    meter_id: str | None
    meter_index: float | None
    site_address: str | None


@dataclass(frozen=True)
class Dossier:
    """Everything that a dossier shows, except the content of its files."""

    visit: Visit
    premises: Premises
    calculation: DossierCalculation
    photos: list[Photo]
    attachments: list[Attachment]
    history: list[HistoryRow]


def build_dossier(database: Database, snapshot: Connection, key: str) -> Dossier:
    """Load the dossier of the inspection whose `id` or `inspection_id` is `key`.

    Raises:
        NotFoundError: The inspection is voided, or does not exist.
        ConflictError: It is not a confirmed loss, or its accepted back-bill is another holder's.
    """
    record = get_record(snapshot, resolve_key(snapshot, key).id)
    if not has_dossier(record):
        raise ConflictError(
            gettext(
                "Inspection {key!r} has no dossier: only an accepted visit that found a loss has.",
                key=key,
            )
        )
    visit = Visit(**{field.name: record[field.name] for field in fields(Visit)})
    back_bill = get_back_bill(database, snapshot, visit.id)
    photos = list_photos(snapshot, visit.id, include_removed=True)
    attachments = list_attachments(snapshot, visit.id, include_removed=True)
    history = [
        *iter_version_rows(list_history(snapshot, visit.id)),
        *iter_file_rows([*photos, *attachments]),
        *(
            HistoryRow(acceptance.accepted_at, acceptance.accepted_by, "back_bill_accepted")
            for acceptance in (*back_bill.superseded, back_bill.acceptance)
            if acceptance
        ),
    ]
    customer_no = get_customer_no(snapshot, visit.customer_id)
    return Dossier(
        visit,
        load_premises(snapshot, customer_no, visit.utility, visit.inspected_on),
        select_calculation(back_bill),
        [photo for photo in photos if not photo.removed_at],
        [attachment for attachment in attachments if not attachment.removed_at],
        sorted(history, key=lambda row: row.timestamp),
    )


def has_dossier(record: dict[str, object]) -> bool:
    """Return whether the inspection `record` is an accepted visit that found a loss."""
    is_loss = record["review_status"] == "accepted" and record["outcome"] == "ntl"
    return is_loss and not record["presumed"]


def write_dossier(path: Path, snapshot: Connection, dossier: Dossier) -> list[str]:
    """Write `dossier` in the current language, and return the checksums of unrendered files."""
    loader = ExhibitLoader(snapshot)
    chunks = _templates.get_template("dossier.html").generate(
        dossier=dossier,
        photo_exhibits=loader.iter_photos(dossier.photos),
        attachment_exhibits=loader.iter_attachments(dossier.attachments),
        created_at=datetime.now(UTC),
        time_zone=get_time_zone(),
    )
    with open_atomic(path, private=True) as file:
        file.writelines(chunk.encode() for chunk in chunks)
    return loader.unrendered_checksums


def _encode_data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


_templates = create_template_environment(
    ChoiceLoader(
        [PackageLoader("app.reporting.dossiers"), PackageLoader("app.reporting.campaign_reports")]
    )
)
_templates.filters.update(encode_data_url=_encode_data_url)
_templates.globals.update(
    wording=wording,
    list_chart_panels=list_chart_panels,
    customer_field_names=CUSTOMER_FIELD_NAMES,
    inspection_field_names=INSPECTION_FIELD_NAMES,
    utility_names=UTILITY_NAMES,
)
