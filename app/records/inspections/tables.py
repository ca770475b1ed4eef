"""Tables of inspections, their versions, submissions, quotas, photos and findings."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Double,
    Identity,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    Uuid,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from app.db.database import build_created_at_column, metadata
from app.db.scope import get_default_regions


def _build_content_columns() -> list[Column[Any]]:
    """Build the columns that an inspection and its superseded versions share."""
    return [
        Column("customer_no", Integer, nullable=False, index=True),
        Column("customer_id", Text, nullable=False),
        Column("inspected_on", Date, nullable=False),
        Column("outcome", Text, nullable=False),
        Column("ntl_type", Text),
        Column("finding", Text),
        Column("utility", Text, nullable=False),
        # "stated"; "campaign"; "customer", where it is the customer's only one; or "default".
        Column("utility_source", Text, nullable=False),
        Column("recovered", Double),
        Column("inspector", Text),
        Column("notes", Text),
        Column("campaign_id", Text),
        Column("inspection_id", Text),
        Column("presumed", Boolean),
        Column("meter_id", Text),
        Column("meter_index", Double),
        Column("site_address", Text),
        Column("site_latitude", Double),
        Column("site_longitude", Double),
        # These three stay when a dispute changes the outcome, so any outcome may have them.
        Column("billed_amount", Double),
        Column("collected_amount", Double),
        Column("case_status", Text),
        Column("attributes", JSONB, nullable=False),
        # The import that wrote this version.
        Column("import_id", BigInteger, nullable=False),
        # Of the first version. The name is that of the key that posted it; a file has none.
        Column("recorded_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
        Column("recorded_by", Text),
    ]


# The current version of each accepted inspection that is not voided.
inspections = Table(
    "inspections",
    metadata,
    Column("id", Uuid, primary_key=True, server_default=text("gen_random_uuid()")),
    *_build_content_columns(),
    UniqueConstraint("inspection_id"),
    Index(None, "campaign_id"),
    Index(None, "inspected_on", "id"),
    Index(
        "inspections_natural_key",
        *("customer_no", "utility", "inspected_on", text("(outcome = 'no_access')")),
        unique=True,
        postgresql_where=text("inspection_id IS NULL"),
    ),
)

# A presumed outcome is a training label for which no inspection took place.
IS_NOT_PRESUMED = inspections.c.presumed.is_not(True)

# Superseded versions. These and the photos have no foreign key, since they outlive a voiding.
versions = Table(
    "inspection_versions",
    metadata,
    Column("version_id", BigInteger, Identity(), primary_key=True),
    Column("id", Uuid, nullable=False, index=True),
    *_build_content_columns(),
    # True for the last version of a voided inspection, and false for a corrected version.
    Column("voided", Boolean, nullable=False),
    Column("superseded_by_import_id", BigInteger, nullable=False, index=True),
    Column("superseded_by", Text),
    Column("superseded_at", DateTime(timezone=True), nullable=False),
    Index(None, "inspection_id"),
)

# Inspectors' outcomes that need or needed a review, a row per version. An acceptance copies the
# last version to `inspections` under the same `id`, so no reader of that table needs a filter.
# There is no `customer_no`, since the customer may be unknown. `attributes` holds typed JSON
# values, which stay readable whatever happens to the attribute types.
submissions = Table(
    "inspection_submissions",
    metadata,
    Column("submission_id", BigInteger, Identity(), primary_key=True),
    Column("id", Uuid, nullable=False, index=True),
    *(
        column
        for column in _build_content_columns()
        if column.name not in ("customer_no", "import_id")
    ),
    Column("review_status", Text, nullable=False, server_default="pending", index=True),
    Column("review_reason", Text, nullable=False),
    # The regions that the sender was limited to. They stand in for an unknown customer's region.
    Column("sender_regions", ARRAY(Text), default=get_default_regions),
    Column("reviewed_by", Text),
    Column("reviewed_at", DateTime(timezone=True)),
    Column("accepted_by_import_id", BigInteger),
    # Null for the last version.
    Column("superseded_at", DateTime(timezone=True)),
    Index(None, "customer_id"),
    Index(None, "inspection_id"),
    Index(None, "inspected_on", "id"),
)
IS_LAST_SUBMISSION = submissions.c.superseded_at.is_(None)
IS_UNACCEPTED = IS_LAST_SUBMISSION & (submissions.c.review_status != "accepted")

# Per inspector name, how many off-list outcomes were accepted on the last day that had any.
quotas = Table(
    "inspector_quotas",
    metadata,
    Column("inspector", Text, primary_key=True),
    Column("day", Date, nullable=False),
    Column("outcome_count", Integer, nullable=False),
)

# Photos and PDF attachments, which `media_type` distinguishes.
photos = Table(
    "inspection_photos",
    metadata,
    Column("id", Uuid, primary_key=True, server_default=text("gen_random_uuid()")),
    Column("visit_id", Uuid, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("media_type", Text, nullable=False),
    Column("size_bytes", Integer, nullable=False),
    Column("content", LargeBinary, nullable=False),
    Column("added_by", Text, nullable=False),
    build_created_at_column(),
    # A removed photo keeps its content, so that no inspector can destroy evidence.
    Column("removed_at", DateTime(timezone=True)),
    Column("removed_by", Text),
    # Null for a photo.
    Column("file_name", Text),
    UniqueConstraint("visit_id", "sha256"),
)

findings = Table(
    "findings",
    metadata,
    Column("finding", Text, primary_key=True),
    Column("ntl_type", Text, nullable=False),
)
