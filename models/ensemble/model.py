"""The trained ensemble: scoring and serialization."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from models.core.arrays import FloatArray, gather_values, to_series_list
from models.core.types import LOSS_TYPES
from models.ensemble.boosters import BOOSTERS
from models.ensemble.calibration import Calibration, to_log_odds
from models.ensemble.encoding import CategoryEncoding, FeatureEncoder
from models.ensemble.norms import Norms
from models.ensemble.recalibration import ProbabilityCorrection
from models.ensemble.recovery import RECOVERY_FEATURES, RecoveryModel
from models.ensemble.residual_model import MemberModel, ResidualModel, predict_member_log_odds
from models.ensemble.targets import ANY_LOSS
from models.features.custom_columns import CustomColumn
from models.features.feature import Feature
from models.features.pipeline import list_features

PREDICTION_SCHEMA = pl.Schema(
    {
        # The highest probability among the scoring members.
        "score": pl.Float64,
        # The probability of a loss of any type.
        "probability": pl.Float64,
        # Null unless the member that gave the score models a single loss type.
        "likely_type": pl.String,
        # Null for a loss type with no member of its own.
        "score_mt": pl.Float64,
        "score_bm": pl.Float64,
        "score_fb": pl.Float64,
    }
)


@dataclass(frozen=True)
class EnsembleMember:
    """The calibrated model of one `Target`, with that target's name."""

    name: str
    booster: MemberModel
    calibration: Calibration


@dataclass(frozen=True)
class LossTypeEnsemble:
    """A model per loss type and one of any loss. The stored and public name is "bucket"."""

    columns: Sequence[CustomColumn]
    encoder: FeatureEncoder
    # The any-loss member is last.
    members: Sequence[EnsembleMember]
    # Applied to the result of `compute_any_loss_log_odds`.
    overall_calibration: Calibration
    recovery: RecoveryModel = field(default_factory=RecoveryModel)
    norms: Norms = field(default_factory=Norms)
    # Applied to `probability` last. It follows the outcomes of leads, so `dump` omits it.
    correction: ProbabilityCorrection | None = None

    @cached_property
    def features(self) -> dict[str, Feature]:
        """The built-in features and those of the custom columns, by name."""
        return {feature.name: feature for feature in list_features(self.columns)}

    def score(self, feature_rows: pl.DataFrame, matrix: FloatArray | None = None) -> pl.DataFrame:
        """Score rows from `build_features`. `matrix` is their encoding, if already computed.

        Return the columns of `PREDICTION_SCHEMA`, and `member`: the member that gave the score.
        """
        if matrix is None:
            matrix = self.encoder.encode(feature_rows)
        models = {member.name: member.booster for member in self.members}
        log_odds = predict_member_log_odds(models, matrix)
        probabilities = {
            member.name: member.calibration(log_odds[member.name]) for member in self.members
        }
        candidates = select_scoring_members(probabilities)
        candidate_scores = np.array(list(candidates.values()))
        scores = candidate_scores.max(axis=0)
        any_loss_probabilities = self.overall_calibration(compute_any_loss_log_odds(probabilities))
        probability_values = np.maximum(any_loss_probabilities, scores)
        if self.correction:
            probability_values = self.correction.apply(probability_values)
        missing = np.full(len(scores), np.nan)
        numbers = {
            "score": scores,
            "probability": probability_values,
            **{f"score_{name.lower()}": probabilities.get(name, missing) for name in LOSS_TYPES},
        }
        score, probability, *type_scores = to_series_list(numbers, pl.Float64)
        indexes = candidate_scores.argmax(axis=0)
        types = [name if name in LOSS_TYPES else None for name in candidates]
        likely_type = gather_values(pl.Series("likely_type", types, pl.String), indexes)
        member = gather_values(pl.Series("member", list(candidates)), indexes)
        return pl.DataFrame([score, probability, likely_type, *type_scores, member])

    def dump(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Return the JSON document for `models.bucket`, and each member's serialized booster.

        The keys are a stored format: a change to them needs a new `FORMAT_VERSION` in the registry.
        """
        members = []
        boosters = {}
        for member in self.members:
            model = member.booster
            booster = model.residual_booster if isinstance(model, ResidualModel) else model
            boosters[member.name] = booster.dump()
            members.append(
                {
                    "name": member.name,
                    "booster": booster.name,
                    "calibration": _dump_calibration(member.calibration),
                    "offset": model.offset if isinstance(model, ResidualModel) else None,
                }
            )
        feature_names = (*self.encoder.list_column_features(), *RECOVERY_FEATURES)
        document = {
            "columns": [_dump_column(column) for column in self.columns],
            "revisions": {name: self.features[name].revision for name in feature_names},
            "encoder": _dump_encoder(self.encoder),
            "members": members,
            "overall": _dump_calibration(self.overall_calibration),
            "recovery": {"weights": self.recovery.weights, "intercept": self.recovery.intercept},
            "norms": self.norms.dump(),
        }
        return document, boosters

    @classmethod
    def load(cls, document: Mapping[str, Any], serialized_boosters: Mapping[str, bytes]) -> Self:
        """Deserialize the result of `dump`."""
        boosters = {
            entry["name"]: BOOSTERS[entry["booster"]].load(serialized_boosters[entry["name"]])
            for entry in document["members"]
        }
        members = []
        for entry in document["members"]:
            name = entry["name"]
            model: MemberModel = boosters[name]
            if entry["offset"] is not None:
                model = ResidualModel(boosters[ANY_LOSS], entry["offset"], boosters[name])
            members.append(EnsembleMember(name, model, _load_calibration(entry["calibration"])))
        return cls(
            [_load_column(entry) for entry in document["columns"]],
            _load_encoder(document["encoder"]),
            members,
            _load_calibration(document["overall"]),
            RecoveryModel(document["recovery"]["weights"], document["recovery"]["intercept"]),
            Norms.load(document.get("norms")),
        )


def find_changed_features(document: Mapping[str, Any]) -> list[str]:
    """Return the features of a dumped ensemble that no longer exist or have another revision."""
    features = list_features([_load_column(entry) for entry in document["columns"]])
    current_revisions = {feature.name: feature.revision for feature in features}
    return [
        name
        for name, stored_revision in document["revisions"].items()
        if current_revisions.get(name) != stored_revision
    ]


def select_scoring_members[Value](by_member: Mapping[str, Value]) -> Mapping[str, Value]:
    """Return the entries of the members whose maximum is the score.

    The any-loss member would always be the maximum, so it is used only if there is no other.
    """
    return {name: value for name, value in by_member.items() if name != ANY_LOSS} or by_member


def compute_any_loss_log_odds(probabilities: Mapping[str, FloatArray]) -> FloatArray:
    """Combine the members' probabilities, each of shape (rows,), into the log-odds of any loss.

    Loss types are mutually exclusive, so their probabilities are summed. The sum is averaged with
    the any-loss member's probability.
    """
    estimates = [np.sum(list(select_scoring_members(probabilities).values()), axis=0)]
    if ANY_LOSS in probabilities:
        estimates.append(probabilities[ANY_LOSS])
    return to_log_odds(np.mean(estimates, axis=0).clip(1e-12, 0.995))


def _dump_column(column: CustomColumn) -> dict[str, Any]:
    return {
        "record": column.record,
        "name": column.name,
        "kind": column.kind,
        "codes": column.codes,
    }


def _load_column(entry: Mapping[str, Any]) -> CustomColumn:
    return CustomColumn(entry["record"], entry["name"], entry["kind"], entry["codes"])


def _dump_calibration(calibration: Calibration) -> dict[str, float]:
    return {"slope": calibration.slope, "intercept": calibration.intercept}


def _load_calibration(entry: Mapping[str, float]) -> Calibration:
    return Calibration(entry["slope"], entry["intercept"])


def _dump_encoder(encoder: FeatureEncoder) -> dict[str, Any]:
    return {
        "numbers": encoder.numeric_features,
        "fills": encoder.fill_values,
        "categories": [
            {"feature": category.feature, "values": category.values, "tables": category.tables}
            for category in encoder.categories
        ],
        "unread_fills": encoder.unread_fill_values,
        "min_months_read": encoder.min_months_read,
    }


def _load_encoder(entry: Mapping[str, Any]) -> FeatureEncoder:
    categories = [
        CategoryEncoding(category["feature"], category["values"], category["tables"])
        for category in entry["categories"]
    ]
    return FeatureEncoder(
        entry["numbers"],
        entry["fills"],
        categories,
        entry["unread_fills"],
        entry.get("min_months_read", 0.0),
    )
