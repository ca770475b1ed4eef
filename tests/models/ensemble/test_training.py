"""Tests of training an ensemble, and of its scores and serialization."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from models.core.errors import InsufficientDataError
from models.core.types import ignore_progress
from models.ensemble import fitting
from models.ensemble.boosters import CatBoost
from models.ensemble.fitting import TrainingData
from models.ensemble.model import PREDICTION_SCHEMA, LossTypeEnsemble
from models.ensemble.model_selection import choose_method
from models.ensemble.splits import Splitter
from models.ensemble.targets import build_any_loss_target
from models.ensemble.training import EnsembleOptions, train_ensemble
from models.explanations.shap_values import compute_score_shap_values
from models.features.pipeline import BUILT_IN_FEATURES
from tests.models.ensemble.synthetic import (
    SIGNAL_FEATURES,
    build_synthetic_inspections,
    list_member_names,
    train_model,
)
from tests.models.examples import AS_OF, build_entities
from tests.models.simulated import CUSTOM_COLUMNS

TRAINING_ROWS = build_synthetic_inspections()
TEST_ROWS = build_synthetic_inspections(seed=1, clean=4500, MT=500, BM=400, FB=300)
ROW_INDEX = pl.int_range(pl.len())


@pytest.fixture(scope="module", params=["catboost", "lightgbm", "xgboost"])
def booster_output(request):
    """The result of training on `TRAINING_ROWS` with each booster."""
    return train_model(TRAINING_ROWS, request.param)


def assert_calibrated(training_output):
    probability = training_output.ensemble.score(TEST_ROWS)["probability"]
    assert probability.mean() == pytest.approx(TEST_ROWS["loss"].mean(), abs=0.03)
    assert probability.filter(TEST_ROWS["loss"]).mean() > 2 * TEST_ROWS["loss"].mean()


def test_large_dataset_gets_fewer_trees_and_higher_learning_rate(monkeypatch):
    def measure_base_model():
        training_output = train_model(TRAINING_ROWS, "catboost")
        assert_calibrated(training_output)
        base_model = training_output.ensemble.members[-1].booster
        return base_model.tree_count, base_model.tree_count * base_model.model.learning_rate_

    monkeypatch.setattr(fitting, "MAX_TREE_COUNT", 120)
    tree_count, total_step = measure_base_model()
    monkeypatch.setattr(fitting, "MAX_UNSCALED_ROW_COUNT", TRAINING_ROWS.height / 3)
    assert measure_base_model() == pytest.approx((tree_count / 3, total_step), rel=0.1)


def test_shap_values_sum_to_log_odds_of_score(booster_output):
    ensemble, rows = booster_output.ensemble, TEST_ROWS.head(200)
    scores = ensemble.score(rows)
    log_odds = compute_score_shap_values(rows, scores["member"], ensemble).sum_horizontal()
    assert scores["member"].n_unique() == 3
    # XGBoost computes in single precision.
    tolerance = 1e-4 if ensemble.members[-1].booster.name == "xgboost" else 1e-9
    expected = (scores["score"] / (1 - scores["score"])).log()
    np.testing.assert_allclose(log_odds, expected, rtol=0, atol=tolerance)


def test_score_is_maximum_of_type_members(booster_output):
    scores = booster_output.ensemble.score(TEST_ROWS)
    assert list_member_names(booster_output) == ["MT", "BM", "FB", "any"]
    assert scores["score"].equals(
        scores.select("score_mt", "score_bm", "score_fb").max_horizontal()
    )
    assert (scores["probability"] >= scores["score"]).all()
    assert (scores["likely_type"] == TEST_ROWS["ntl_type"]).mean() > 0.8
    assert_calibrated(booster_output)


def test_dumped_ensemble_loads_with_identical_scores(booster_output):
    document, boosters = booster_output.ensemble.dump()
    loaded = LossTypeEnsemble.load(json.loads(json.dumps(document, allow_nan=False)), boosters)
    assert_frame_equal(
        loaded.score(TEST_ROWS), booster_output.ensemble.score(TEST_ROWS), check_exact=True
    )


def test_training_is_deterministic_in_any_row_order(booster_output):
    repeated = train_model(
        TRAINING_ROWS.sample(fraction=1, shuffle=True, seed=3), booster_output.card.choices.booster
    )
    assert repeated.card == booster_output.card
    assert_frame_equal(
        repeated.ensemble.score(TEST_ROWS),
        booster_output.ensemble.score(TEST_ROWS),
        check_exact=True,
    )


@pytest.mark.parametrize("row_count", [0, 1])
def test_score_is_independent_of_batch_size(booster_output, row_count):
    assert_frame_equal(
        booster_output.ensemble.score(TEST_ROWS.head(row_count)),
        booster_output.ensemble.score(TEST_ROWS).head(row_count),
    )


def test_extreme_value_is_clipped(booster_output):
    extreme, large = (
        booster_output.ensemble.score(TEST_ROWS.with_columns(use_1m=consumption))
        for consumption in (1e300, 1e6)
    )
    assert_frame_equal(extreme, large)


def test_card_reports_signal_features_and_date_split(booster_output):
    card = json.loads(json.dumps(booster_output.card.model_dump(mode="json"), allow_nan=False))
    assert {
        model["name"]: next(iter(model["mean_abs_shap"])) for model in card["models"][:3]
    } == SIGNAL_FEATURES
    assert card["data"]["losses_by_type"] == {"MT": 100, "BM": 80, "FB": 60, "unknown": 0}
    assert card["held_out"]["split"] == "date"
    holdout_rows = TRAINING_ROWS.filter(
        pl.col("as_of").cast(pl.String) >= card["held_out"]["first_visit"]
    )
    assert (
        card["held_out"]["visits"]
        == holdout_rows.height
        == pytest.approx(TRAINING_ROWS.height / 5, abs=5)
    )


@pytest.mark.parametrize("dtype", [pl.String, pl.Null])
def test_untyped_labels_train_only_any_loss_member(dtype):
    training_output = train_model(TRAINING_ROWS.with_columns(ntl_type=pl.lit(None, dtype)))
    scores = training_output.ensemble.score(TEST_ROWS).select(
        "likely_type", "score_mt", "score_bm", "score_fb"
    )
    assert list_member_names(training_output) == ["any"]
    assert set(scores.count().row(0)) == {0}
    assert_calibrated(training_output)


def test_single_model_option_trains_only_any_loss_member():
    assert list_member_names(train_model(TRAINING_ROWS, single_model=True)) == ["any"]


@pytest.mark.slow
def test_probability_is_calibrated_with_partly_typed_labels():
    training_output = train_model(
        TRAINING_ROWS.with_columns(pl.when(ROW_INDEX % 2 == 0).then("ntl_type"))
    )
    scores = training_output.ensemble.score(TEST_ROWS)
    assert list_member_names(training_output) == ["MT", "BM", "FB", "any"]
    assert set(scores["member"]) == {"MT", "BM", "FB"}
    assert scores["score_mt"].mean() == pytest.approx(100 / TRAINING_ROWS.height, abs=0.025)
    assert_calibrated(training_output)


def test_rare_types_are_pooled():
    training_output = train_model(build_synthetic_inspections(MT=100, BM=15, FB=15))
    pooled = training_output.ensemble.score(TEST_ROWS).filter(member="BM+FB")
    assert list_member_names(training_output) == ["MT", "BM+FB", "any"]
    assert pooled.height > pooled["likely_type"].count() == 0


def test_type_with_too_few_positives_gets_no_member():
    training_output = train_model(build_synthetic_inspections(MT=100, FB=5), resampling="smote")
    assert [(member.name, member.cases) for member in training_output.card.models] == [
        ("MT", 100),
        ("any", 105),
    ]


@pytest.mark.parametrize("resampling", ["undersample", "smote", "adasyn"])
def test_probability_is_calibrated_after_resampling(resampling):
    assert_calibrated(train_model(TRAINING_ROWS, resampling=resampling, single_model=True))


def test_single_date_is_split_by_customer():
    held_out = train_model(TRAINING_ROWS.with_columns(as_of=AS_OF), single_model=True).card.held_out
    assert (held_out.split, held_out.losses) == ("customer", 48)
    assert "expect less on future visits" in held_out.method


@pytest.mark.parametrize(("losses", "clean"), [(19, 500), (500, 19), (0, 30)])
def test_too_few_labels_are_rejected(losses, clean):
    with pytest.raises(
        InsufficientDataError, match=rf"at least 20 .* There are {losses} and {clean}\."
    ):
        train_model(build_synthetic_inspections(clean=clean, MT=losses))


def test_minimum_label_count_is_accepted():
    assert list_member_names(
        train_model(build_synthetic_inspections(clean=20, MT=20), "catboost")
    ) == ["MT", "any"]


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_labels_are_rejected(seed):
    shuffled = TRAINING_ROWS.with_columns(
        TRAINING_ROWS.select("loss", "ntl_type").sample(fraction=1, shuffle=True, seed=seed)
    )
    with pytest.raises(InsufficientDataError, match="no better than chance"):
        train_model(shuffled)


def test_signal_inverted_in_holdout_is_rejected():
    is_late = pl.col("as_of") > pl.col("as_of").quantile(0.8)
    inverted = [
        pl.when(is_late).then(18 - pl.col(name)).otherwise(name).alias(name)
        for name in SIGNAL_FEATURES.values()
    ]
    with pytest.raises(InsufficientDataError, match="no better than chance"):
        train_model(TRAINING_ROWS.with_columns(inverted), single_model=True)


@pytest.mark.parametrize("booster", ["catboost", "lightgbm", "xgboost"])
def test_constant_features_are_rejected(booster):
    constant_rows = TRAINING_ROWS.with_columns(
        tariff=pl.lit("home"), **dict.fromkeys([*SIGNAL_FEATURES.values(), "visits"], 0)
    )
    with pytest.raises(
        InsufficientDataError, match="readings from the months before each inspection"
    ):
        train_model(constant_rows, booster)


@pytest.mark.parametrize("booster", ["catboost", "lightgbm", "xgboost"])
def test_losses_of_one_customer_are_rejected(booster):
    customer_id = pl.when("loss").then(pl.lit("one")).otherwise("customer_id")
    with pytest.raises(InsufficientDataError, match="too few customers"):
        train_model(TRAINING_ROWS.with_columns(customer_id=customer_id), booster)


def test_leaky_masked_feature_is_nullified():
    inspections = TRAINING_ROWS.with_columns(
        pl.col("loss").alias("masked.meter_installed_on"),
        (ROW_INDEX % 2 == 0).alias("masked.contract_start"),
        meter_age_years=pl.when(~pl.col("loss")).then(ROW_INDEX % 9),
        contract_age_years=pl.when(ROW_INDEX % 2 == 1).then(ROW_INDEX % 7),
        borrowed=True,
    )
    training_output = train_model(inspections, single_model=True)
    assert training_output.card.data.blanked_where_borrowed == ["meter_age_years"]
    assert "meter_age_years" not in training_output.ensemble.encoder.list_column_features()
    assert "contract_start" in training_output.card.data.borrowed_attributes


def test_auto_keeps_defaults_without_significant_gain():
    fractions = []
    options = EnsembleOptions(single_model=True)
    choices = train_ensemble(
        TRAINING_ROWS, [], options, lambda fraction, _: fractions.append(fraction)
    ).card.choices
    assert [(trial.booster, trial.resampling) for trial in choices.trials] == [
        *(("catboost", name) for name in ("none", "undersample", "smote", "adasyn")),
        ("lightgbm", "none"),
        ("xgboost", "none"),
    ]
    assert (choices.booster, choices.resampling) == ("catboost", "none")
    assert fractions == sorted(fractions)


def test_auto_confirms_short_trial_with_full_fit(monkeypatch):
    fit = CatBoost.fit

    def fit_with_weak_short_trial(training, parameters, validation=None):
        return fit(
            training, parameters if validation else replace(parameters, tree_count=1), validation
        )

    monkeypatch.setattr(CatBoost, "fit", fit_with_weak_short_trial)
    data = TrainingData(
        TRAINING_ROWS,
        BUILT_IN_FEATURES,
        [build_any_loss_target(TRAINING_ROWS)],
        Splitter(TRAINING_ROWS, 0),
        0,
    )
    method, trials = choose_method(
        data,
        data.targets,
        data.targets[0].usable,
        booster="auto",
        resampling="none",
        progress=ignore_progress,
    )
    assert [trial.in_full for trial in trials] == [False, False, False, True, True]
    assert method.booster == "catboost"


def test_ensemble_beats_simulated_hit_rate(training_output):
    held_out = training_output.card.held_out
    assert held_out.bucket.average_precision > 1.5 * held_out.hit_rate


def test_unread_customers_are_not_overrepresented_in_top_scores(
    training_output, simulated_dataset, simulated_customers
):
    unread = replace(
        simulated_dataset,
        readings=simulated_dataset.readings.filter(pl.col("customer_no") % 50 > 0),
    )
    feature_rows = unread.build_features(build_entities(range(50, 5001, 50)), CUSTOM_COLUMNS)
    all_scores = training_output.ensemble.score(simulated_customers)["score"]
    assert feature_rows["readings"].is_nan().all()
    unread_scores = training_output.ensemble.score(feature_rows)["score"]
    assert (unread_scores > np.quantile(all_scores, 0.975)).mean() <= 0.025


def test_member_shap_values_sum_to_log_odds(booster_output):
    matrix = booster_output.ensemble.encoder.encode(TEST_ROWS.head(200))
    for member in booster_output.ensemble.members:
        base_value, contributions = member.booster.explain(matrix)
        assert base_value + contributions.sum(axis=1) == pytest.approx(
            member.booster.predict_log_odds(matrix), abs=1e-4
        )


def test_scores_have_prediction_schema(booster_output):
    scores = booster_output.ensemble.score(TEST_ROWS)
    assert scores.drop("member").schema == PREDICTION_SCHEMA


def test_dumped_ensemble_has_stored_keys(training_output):
    document, boosters = training_output.ensemble.dump()
    member = document["members"][0]
    assert document.keys() == {
        "columns",
        "revisions",
        "encoder",
        "members",
        "overall",
        "recovery",
        "norms",
    }
    assert document["columns"][0].keys() == {"record", "name", "kind", "codes"}
    assert document["encoder"].keys() == {
        "numbers",
        "fills",
        "categories",
        "unread_fills",
        "min_months_read",
    }
    assert document["encoder"]["categories"][0].keys() == {"feature", "values", "tables"}
    assert member.keys() == {"name", "booster", "calibration", "offset"}
    assert member["calibration"].keys() == document["overall"].keys() == {"slope", "intercept"}
    assert document["recovery"].keys() == {"weights", "intercept"}
    assert list(boosters) == [member["name"] for member in document["members"]]


@pytest.mark.parametrize(("unseen_count", "split"), [(30, "date"), (600, "new")])
def test_champion_is_compared_only_with_enough_unseen_rows(unseen_count, split):
    champion_scores = TRAINING_ROWS.top_k(unseen_count, by="as_of").select(
        "customer_id", "as_of", score=0.5
    )
    options = EnsembleOptions("lightgbm", "none", single_model=True)
    output = train_ensemble(TRAINING_ROWS, [], options, champion_scores=champion_scores)
    assert output.card.held_out.split == split
    assert output.promotion.promoted == (split == "new")
