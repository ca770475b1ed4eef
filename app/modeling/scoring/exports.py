"""Exports of every customer's model inputs, and of their SHAP values."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import polars as pl
from sqlalchemy import Connection

from app.db.database import Database
from app.modeling.features.inputs import EncodedFeatureInputs, fetch_feature_inputs
from app.modeling.features.service import FeatureBuilder
from app.modeling.scoring.batch import PartitionScorer
from app.modeling.scoring.schemas import ScoringOptions
from app.modeling.scoring.scorer import Scorer
from models.explanations.shap_values import compute_score_shap_values

ModelExportName = Literal["features", "shap"]
_KEY_SCHEMA = {
    "customer_id": pl.String(),
    "utility": pl.String(),
    "as_of": pl.Date(),
    "model_id": pl.Int64(),
}
_OUTPUT_SCHEMA = {"score": pl.Float64(), "member": pl.String(), "base_value": pl.Float64()}


def export_model_rows(
    database: Database, snapshot: Connection, name: ModelExportName, options: ScoringOptions
) -> Iterator[pl.DataFrame]:
    """Yield a row per customer of a score run with `options`, one partition at a time.

    The columns are `customer_id`, `utility`, `as_of`, `model_id` and one per input of the model.
    For "features" those have its values, before imputation and encoding. For "shap" they have its
    SHAP values, and follow `score`, `member` and `base_value`.
    """
    scorer = Scorer.open(database, snapshot, options)
    ensemble = scorer.ensemble
    assert ensemble is not None
    names = sorted(set(ensemble.encoder.list_column_features()))
    categorical_names = {category.feature for category in ensemble.encoder.categories}
    value_schema = dict.fromkeys(names, pl.Float64())
    schema = pl.Schema(
        _KEY_SCHEMA | _OUTPUT_SCHEMA | value_schema
        if name == "shap"
        else _KEY_SCHEMA | value_schema | dict.fromkeys(categorical_names, pl.String())
    )
    builder = FeatureBuilder.load(scorer.snapshot, pl.Series([scorer.as_of]), ensemble.columns)
    # The encoder reads `months_read` even if it is not an input.
    inputs = pl.struct(sorted({*names, "months_read"})).alias("inputs")
    score_partition = PartitionScorer(builder, ensemble, scorer.as_of, [inputs])

    def export_partition(encoded: EncodedFeatureInputs) -> pl.DataFrame:
        scores = score_partition(encoded).rows
        values = scores["inputs"].struct.unnest()
        if name == "shap":
            values = compute_score_shap_values(values, scores["member"], ensemble)
        rows = values.with_columns(
            *scores.select("customer_id", "as_of", "score", "member"),
            utility=pl.lit(options.utility),
            model_id=scorer.model_id,
        )
        return rows.select(list(schema)).cast(schema).fill_nan(None)

    yield schema.to_frame()
    fetch = partial(fetch_feature_inputs, scorer.snapshot)
    yield from scorer.snapshot.map_partitions(fetch, export_partition)
