"""Scores and reasons from one model, on one database snapshot."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import polars as pl
from sqlalchemy import Connection

from app.core.frames import build_constant_column, keep_columns, set_columns
from app.db.database import Database
from app.modeling.features.service import iter_entity_features
from app.modeling.oracle.service import load_oracle
from app.modeling.scoring.rankers import compute_explained_scores, get_custom_columns
from app.modeling.scoring.schemas import ExplainedScore, Score, ScoringOptions
from app.modeling.training import registry
from app.modeling.training.dataset import load_labelled_inspections
from app.modeling.training.recalibrations import get_recalibration
from app.records.default_as_of import get_default_as_of
from app.records.snapshot import CustomerSnapshot
from models.ensemble.model import LossTypeEnsemble
from models.ensemble.recalibration import ProbabilityCorrection, Recalibration
from models.ensemble.targets import has_enough_labels
from models.explanations.feature_rows import list_feature_rows
from models.explanations.oracle import Oracle, OracleVerdict
from models.i18n.lazy import lazy_gettext


@dataclass(frozen=True)
class Scorer:
    """`ScoringOptions` with the model and the date resolved."""

    snapshot: CustomerSnapshot
    # None for heuristic scores.
    model_id: int | None
    as_of: date

    @property
    def is_point_in_time(self) -> bool:
        """Whether the user specified `as_of`, so that facts from that date on are ignored."""
        return self.snapshot.knowledge_cutoff is None

    @classmethod
    def open(
        cls,
        database: Database,
        connection: Connection,
        options: ScoringOptions,
        *,
        unsupervised: bool | None = False,
    ) -> Scorer:
        """Resolve `options` on `connection`, which must be a snapshot.

        Args:
            unsupervised: Whether to use the heuristic scorer. If None, it is used only if no model
                is specified or active, and the labels are too few to train one.
        """
        utility = options.utility
        snapshot = CustomerSnapshot(database, connection, utility)
        if unsupervised is None and not (
            options.model_id or registry.get_active_model_id(connection, utility)
        ):
            unsupervised = not has_enough_labels(load_labelled_inspections(snapshot, options.as_of))
        model_id = None
        if not unsupervised:
            model_id = registry.resolve_model_id(connection, utility, options.model_id)
        if options.as_of:
            return cls(snapshot, model_id, options.as_of)
        return cls(snapshot.with_all_records(), model_id, get_default_as_of(snapshot))

    @cached_property
    def recalibration(self) -> Recalibration | None:
        """The model's stored recalibration. Point-in-time scores have none: it is a later fact."""
        if self.model_id is None or self.is_point_in_time:
            return None
        return get_recalibration(self.snapshot.connection, self.snapshot.utility, self.model_id)

    @property
    def correction(self) -> ProbabilityCorrection | None:
        """The parameters of `recalibration`."""
        return self.recalibration.correction if self.recalibration else None

    @cached_property
    def ensemble(self) -> LossTypeEnsemble | None:
        """The model's ensemble with its recalibration, or None for heuristic scores."""
        if self.model_id is None:
            return None
        database = self.snapshot.database
        ensemble = registry.load_ensemble(database, self.snapshot.connection, self.model_id)
        if not (correction := self.correction):
            return ensemble
        return database.cache.get_or_build(
            ("recalibrated ensemble", self.model_id),
            correction,
            lambda: replace(ensemble, correction=correction),
        )

    def with_point_in_time(self) -> Scorer:
        """Return a scorer of the same model whose entities see only facts before their `as_of`."""
        return replace(self, snapshot=self.snapshot.with_point_in_time())

    def load_feature_rows(
        self, customers: pl.DataFrame, cached_features: pl.DataFrame | None = None
    ) -> pl.DataFrame:
        """Return the features of distinct `customers` (`customer_no`, `customer_id`), in order.

        There must be at least one. `cached_features` has feature rows for this model and date,
        which are not rebuilt.
        """
        entities = set_columns(
            keep_columns(customers, ["customer_no", "customer_id"]),
            build_constant_column("as_of", self.as_of, pl.Date(), customers.height),
        )
        frames = []
        if cached_features is not None:
            frames.append(cached_features)
            entities = entities.join(cached_features.select("customer_no"), "customer_no", "anti")
        if entities.height:
            columns = get_custom_columns(self.ensemble)
            frames += iter_entity_features(self.snapshot, entities, columns)
        feature_rows = pl.concat(frames, how="diagonal_relaxed")
        if feature_rows.height == 1:
            return feature_rows
        indexes = customers.select("customer_no").join(
            feature_rows.select("customer_no").with_row_index(),
            "customer_no",
            maintain_order="left",
        )
        return feature_rows[indexes["index"]]

    def explain(
        self, customers: pl.DataFrame, cached_features: pl.DataFrame | None = None
    ) -> list[ExplainedScore]:
        """Score and explain `customers`, in their order. See `load_feature_rows`.

        An optional column `first_category` of `customers` has the category of the reason to put
        first whatever its contribution, or null.
        """
        if customers.is_empty():
            return []
        feature_rows = self.load_feature_rows(customers, cached_features)
        if "first_category" in customers.columns:
            feature_rows = set_columns(feature_rows, customers["first_category"])
        return self._explain_rows(feature_rows, self._load_oracle())

    def compute_verdicts(
        self, customers: pl.DataFrame, cached_features: pl.DataFrame | None = None
    ) -> list[OracleVerdict]:
        """Return the oracle's verdicts on `customers`, in their order. See `load_feature_rows`.

        Only those whose features can pass a rule are explained, which few low scorers' can.
        """
        if customers.is_empty():
            return []
        feature_rows = self.load_feature_rows(customers, cached_features)
        oracle = self._load_oracle()
        rows = list_feature_rows(feature_rows)
        verdicts = [oracle.evaluate([], row) for row in rows]
        if indexes := [index for index, row in enumerate(rows) if oracle.can_agree(row)]:
            scores = self._explain_rows(feature_rows[indexes], oracle)
            for index, score in zip(indexes, scores, strict=True):
                verdicts[index] = score.oracle
        return verdicts

    def _load_oracle(self) -> Oracle:
        columns = get_custom_columns(self.ensemble)
        return load_oracle(self.snapshot.database, self.snapshot.connection, columns)

    def _explain_rows(self, feature_rows: pl.DataFrame, oracle: Oracle) -> list[ExplainedScore]:
        utility = self.snapshot.utility
        scores, reason_lists = compute_explained_scores(feature_rows, self.ensemble, utility)
        return [
            ExplainedScore(
                **score,
                utility=utility,
                model_id=self.model_id,
                reasons=reasons,
                oracle=oracle.evaluate(reasons, feature_row),
                last_read_on=feature_row["last_read_on"],
            )
            for score, reasons, feature_row in zip(
                keep_columns(scores, Score.model_fields).iter_rows(named=True),
                reason_lists,
                list_feature_rows(feature_rows),
                strict=True,
            )
        ]

    def list_notes(self) -> list[str]:
        """Return the caveats to show with the scores, each as a `LazyText`."""
        if self.model_id is None:
            return [
                lazy_gettext(
                    "This is unsupervised: it ranks by rules of thumb and by similar customers, "
                    "so its scores are no probabilities. Post the outcomes, and train."
                )
            ]
        data = registry.get_model_card(self.snapshot.connection, self.model_id).data
        notes: list[str] = []
        if self.is_point_in_time and data.last_visit >= self.as_of:
            notes.append(
                lazy_gettext(
                    "Model {model_id} learnt from visits up to {last_visit}, so scores as of "
                    "{as_of} flatter it. For a fair test, train as of that day too.",
                    model_id=self.model_id,
                    last_visit=data.last_visit,
                    as_of=self.as_of,
                )
            )
        if data.selection:
            notes.append(
                lazy_gettext(
                    "Model {model_id} learnt only from visits with {selection}.",
                    model_id=self.model_id,
                    selection=data.selection,
                )
            )
        if recalibration := self.recalibration:
            notes.append(
                lazy_gettext(
                    "Probabilities are recalibrated on {count:,} random inspections (losses found: "
                    "{hits:,}; predicted: {predicted:,.0f}). Scores are unchanged.",
                    count=recalibration.random_count,
                    hits=recalibration.random_hits,
                    predicted=recalibration.predicted_hits,
                )
            )
        return notes


def select_public_columns(scores: pl.DataFrame, utility: str, model_id: int | None) -> pl.DataFrame:
    """Convert `scores` from `SCORE_SCHEMA` to the fields of `Score`."""
    scores = scores.with_columns(utility=pl.lit(utility), model_id=model_id)
    return scores.select(list(Score.model_fields))
