"""Tables of the model registry."""

from sqlalchemy import (
    Column,
    DateTime,
    ForeignKey,
    Identity,
    Integer,
    LargeBinary,
    Table,
    Text,
)
from sqlalchemy.dialects.postgresql import JSON

from app.db.database import build_created_at_column, metadata

models = Table(
    "models",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    Column("utility", Text, nullable=False),
    Column("card", JSON, nullable=False),
    Column("format_version", Integer, nullable=False),
    # The document from `LossTypeEnsemble.dump`.
    Column("bucket", JSON, nullable=False),
    # Parquet: `customer_no` and `as_of` of each training inspection.
    Column("visits", LargeBinary, nullable=False),
    # The distributions of features and scores at training time, to measure drift against.
    Column("reference", JSON, nullable=False),
    build_created_at_column(),
    # A `Recalibration`, refitted before each job that scores with this model.
    Column("recalibration", JSON(none_as_null=True)),
)

# One row per ensemble member, in its library's native format.
model_boosters = Table(
    "model_boosters",
    metadata,
    Column("model_id", ForeignKey(models.c.id, ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# A utility's active model is that of its newest row that was not rolled back.
activations = Table(
    "activations",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    Column("utility", Text, nullable=False),
    Column("model_id", ForeignKey(models.c.id), nullable=False),
    Column("rolled_back_at", DateTime(timezone=True)),
    build_created_at_column(),
)
