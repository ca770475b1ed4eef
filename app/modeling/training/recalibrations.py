"""Storage of each model's recalibration, which `app.campaigns.recalibration` fits."""

from pydantic import TypeAdapter
from sqlalchemy import Connection, Text, bindparam, select, update

from app.db.metadata_query import MetadataQuery
from app.modeling.training.tables import models
from models.core.types import Utility
from models.ensemble.recalibration import Recalibration

RECALIBRATION_QUERY = MetadataQuery(
    select(models.c.id, models.c.recalibration.cast(Text)).where(
        models.c.utility == bindparam("utility"), models.c.recalibration.is_not(None)
    )
)
_ADAPTER = TypeAdapter(Recalibration)


def get_recalibration(
    connection: Connection, utility: Utility, model_id: int
) -> Recalibration | None:
    """Return the model's stored recalibration, if it has one."""
    rows = RECALIBRATION_QUERY.fetch_rows(connection, utility=utility)
    return next((_ADAPTER.validate_json(row[1]) for row in rows if row[0] == model_id), None)


def set_recalibration(
    connection: Connection, utility: Utility, model_id: int, recalibration: Recalibration | None
) -> None:
    """Store the recalibration of `model_id`, if that is a model of `utility`. None removes it."""
    statement = update(models).filter_by(id=model_id, utility=utility)
    connection.execute(statement.values(recalibration=recalibration))
