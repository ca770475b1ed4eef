"""Export of all data about one customer, as a ZIP of one JSON document and their files."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import polars as pl
from pydantic_core import to_json
from sqlalchemy import Connection, LargeBinary, any_, select

from app.campaigns.stored_messages import render_why
from app.campaigns.tables import leads
from app.core.file_writers import open_atomic
from app.db.pagination import RowDict
from app.operations.audit.tables import audit_log
from app.operations.privacy.data_subject import DataSubject, load_data_subject
from app.operations.privacy.parquet_blobs import CAMPAIGN_COLUMNS, JOB_OUTPUT_COLUMNS
from app.operations.privacy.table_rows import build_subject_conditions
from app.operations.privacy.text_redaction import find_mentions
from app.records.common import attributes
from app.records.common.customer_keys import get_customer_no
from app.records.inspections.evidence_files import fetch_content
from app.records.inspections.tables import photos
from app.records.readings import partitions, segments
from app.records.readings.service import READINGS
from models.explanations.reasons import Reason

CUSTOMER_EXPORT_EXTENSIONS = (".zip",)


def export_customer(snapshot: Connection, customer_id: str, path: Path) -> dict[str, int]:
    """Write the customer's data to the ZIP file `path`, and return the row counts by section."""
    subject = load_data_subject(snapshot, get_customer_no(snapshot, customer_id))
    document = {
        "readings": _load_readings(snapshot, subject),
        "mentions": find_mentions(snapshot, subject),
    }
    for table, condition in build_subject_conditions(subject).items():
        columns = (column for column in table.c if not isinstance(column.type, LargeBinary))
        query = select(*columns).where(condition).order_by(*table.primary_key)
        document[table.name] = [dict(row) for row in snapshot.execute(query).mappings()]
    for lead in document[leads.name]:
        # Rendered in the current language, whichever the stored text has.
        lead["reasons"] = [Reason(**reason) for reason in lead["reasons"]]
        if lead["why_messages"]:
            lead["why"] = render_why(lead["why_messages"])
    document[audit_log.name] = _load_audit_entries(snapshot, subject)
    for name, parquet_column in (JOB_OUTPUT_COLUMNS | CAMPAIGN_COLUMNS).items():
        document[name] = parquet_column.find_rows(snapshot, subject)
    with open_atomic(path, private=True) as file, ZipFile(file, "w", ZIP_DEFLATED) as archive:
        archive.writestr("data.json", to_json(document, indent=1, inf_nan_mode="null"))
        for row in document[photos.name]:
            category, _, extension = row["media_type"].partition("/")
            directory = "photos" if category == "image" else "attachments"
            content = fetch_content(snapshot, row["id"])
            archive.writestr(f"{directory}/{row['id']}.{extension}", content)
    return {name: len(rows) for name, rows in document.items() if rows}


def _load_readings(snapshot: Connection, subject: DataSubject) -> list[RowDict]:
    """Return every version of the customer's readings."""
    partition = partitions.CustomerPartition.from_customer_nos(
        pl.Series([subject.customer_no], dtype=pl.Int32)
    )
    attribute_types = attributes.get_attribute_types(snapshot, "readings")
    readings = []
    for utility in segments.list_utilities(snapshot, partition):
        rows = (
            segments.fetch_segments(snapshot, partition, utility)
            .decode()
            .sort("period_end", "import_id")
        )
        rows = rows.with_columns(customer_id=pl.lit(subject.customer_id), utility=pl.lit(utility))
        readings += attributes.format_frame(rows, READINGS.dtypes, attribute_types).to_dicts()
    return readings


def _load_audit_entries(snapshot: Connection, subject: DataSubject) -> list[RowDict]:
    """Return the time, actor and action of each entry. Other columns may name other customers."""
    entry = audit_log.c
    query = select(*entry["id", "created_at", "actor", "action"]).order_by(entry.id)
    condition = any_(entry.customer_nos) == subject.customer_no
    return [dict(row) for row in snapshot.execute(query.where(condition)).mappings()]
