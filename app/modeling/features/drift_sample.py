"""The sample of customers on which drift is measured."""

from datetime import date

import polars as pl
from sqlalchemy import func, select

from app.db.dataframes import read_frame
from app.modeling.features.service import iter_entity_features
from app.records.common.tables import customer_numbers
from app.records.snapshot import CustomerSnapshot
from models.ensemble.model import LossTypeEnsemble

DRIFT_SAMPLE_SIZE = 5000


def build_drift_sample(
    snapshot: CustomerSnapshot, ensemble: LossTypeEnsemble, as_of: date
) -> pl.DataFrame:
    """Return the ensemble's features and `score` for a systematic sample of read customers."""
    count_query = select(func.count()).select_from(customer_numbers)
    stride = snapshot.connection.execute(count_query).scalar_one() // DRIFT_SAMPLE_SIZE + 1
    query = select(customer_numbers).where(customer_numbers.c.customer_no % stride == 0)
    entities = read_frame(snapshot.connection, query).with_columns(as_of=as_of)
    features = pl.concat(iter_entity_features(snapshot, entities, ensemble.columns))
    scored = features.with_columns(ensemble.score(features)["score"]).drop_nulls("last_read_on")
    return scored.select(*dict.fromkeys(ensemble.encoder.list_column_features()), "score")
