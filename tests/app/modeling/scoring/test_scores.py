"""Tests of batch, list and single-customer scoring."""

from datetime import date, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sqlalchemy import select

from app.modeling.features import population_stats
from app.modeling.scoring.rankers import SCORE_SCHEMA
from app.modeling.scoring.runs import get_run
from app.modeling.scoring.schemas import ScoringOptions
from app.modeling.scoring.scorer import Scorer
from app.records.common.tables import customer_numbers
from app.records.readings import partitions
from tests.app.harness import LAST_DAY

AS_OF = date(2024, 7, 15)
COLUMNS = [
    *("customer_id", "utility", "as_of", "model_id", "score", "probability", "likely_type"),
    *("score_mt", "score_bm", "score_fb", "expected_recovery"),
]


def test_batch_score_is_maximum_of_type_scores(trained_app):
    scores = trained_app.export_table("score")
    assert scores.columns == COLUMNS
    assert scores["customer_id"].n_unique() == scores.height == 6000
    assert scores["as_of"].unique().to_list() == [LAST_DAY + timedelta(1)]
    assert scores["score"].equals(scores.select("^score_.*$").max_horizontal())
    assert (scores["probability"] >= scores["score"]).all()


def test_top_scores_are_enriched_in_true_losses(trained_app, simulation_directory):
    truth = pl.read_parquet(simulation_directory / "truth.parquet").filter(utility="electricity")
    ranked = (
        trained_app.export_table("score").join(truth, "customer_id").sort("score", descending=True)
    )
    assert ranked["has_loss"].head(100).mean() > 3 * ranked["has_loss"].mean()


def test_point_in_time_score_ignores_later_facts(trained_app, simulation_directory):
    before = trained_app.export_table("score", as_of=AS_OF)
    customers = pl.read_parquet(simulation_directory / "customers.parquet").head(2000)
    readings = pl.read_parquet(simulation_directory / "readings.parquet")
    rebilled = readings.filter(pl.col("period_end") < AS_OF).with_columns(
        consumption=0.0, recorded_on=AS_OF
    )
    new_readings = customers.select(
        "customer_id",
        period_end=AS_OF,
        consumption=1e6,
        mood=pl.lit("odd"),
        utility=pl.lit("electricity"),
    )
    inspections = customers.select(
        "customer_id", inspected_on=AS_OF, outcome=pl.lit("ntl"), inspection_id="customer_id"
    )
    new_versions = customers.with_columns(
        region=pl.lit("Elsewhere"), contract_end=date(2020, 1, 1), meter_type=None, valid_from=AS_OF
    )
    assert trained_app.import_records("readings", rebilled)["replaced"] > 100_000
    assert trained_app.import_records("readings", new_readings)["accepted"] == 2000
    assert trained_app.import_records("inspections", inspections)["accepted"] == 2000
    assert trained_app.import_records("customers", new_versions)["replaced"] == 2000

    # Otherwise the stored run would be returned, and the comparison would be trivial.
    with trained_app.database.transaction() as connection:
        connection.exec_driver_sql("TRUNCATE score_runs, summaries CASCADE")
    assert_frame_equal(trained_app.export_table("score", as_of=AS_OF), before, check_exact=True)
    after = trained_app.export_table("score", as_of=AS_OF + timedelta(1))
    assert (after["score"] != before["score"]).mean() > 0.9


def test_scores_are_independent_of_partitioning(trained_app, monkeypatch):
    expected = trained_app.export_table("score")
    with trained_app.database.transaction() as connection:
        connection.exec_driver_sql("TRUNCATE score_runs, summaries, population_snapshots CASCADE")
    monkeypatch.setattr(partitions, "PARTITION_RANGE_COUNT", 1)
    monkeypatch.setattr(population_stats, "CUSTOMER_BATCH_SIZE", 1000)
    assert_frame_equal(trained_app.export_table("score"), expected, check_exact=True)


def test_stored_run_is_invalidated_by_model_date_or_data(trained_app):
    first = trained_app.run_command("score")["run_id"]
    dated = trained_app.run_command("score", as_of=AS_OF)["run_id"]
    assert trained_app.run_command("score")["run_id"] == first
    inspection = {"customer_id": "C0000001", "inspected_on": "2025-02-01", "outcome": "clean"}
    trained_app.http.post("/v1/inspections", json=inspection).raise_for_status()
    assert trained_app.run_command("score", as_of=AS_OF)["run_id"] == dated
    assert trained_app.run_command("score")["run_id"] != first

    late_bill = {"customer_id": "C0000001", "period_end": "2024-03-15", "consumption": 5}
    trained_app.http.post("/v1/readings", json=[late_bill]).raise_for_status()
    runs = [
        first,
        trained_app.run_command("score")["run_id"],
        trained_app.run_command("score", as_of=AS_OF)["run_id"],
    ]
    trained_app.run_command("train", booster="lightgbm", resampling="none", single_model=True)
    assert len({*runs, dated, trained_app.run_command("score")["run_id"]}) == 5


def test_one_early_reading_does_not_change_default_as_of(trained_app):
    trained_app.import_records(
        "readings", "customer_id,period_end,consumption\nC0000001,2025-03-31,10"
    )
    assert trained_app.run_command("score")["as_of"] == "2025-01-01"


def test_single_score_equals_batch_score(trained_app):
    for row in trained_app.export_table("score").sample(5, seed=1).iter_rows(named=True):
        single_score = trained_app.http.get(f"/v1/customers/{row['customer_id']}/score").json()
        assert {name: single_score[name] for name in COLUMNS} == row | {"as_of": "2025-01-01"}
        assert len(single_score["reasons"]) == 5
        assert single_score["oracle"].keys() >= {"agrees", "rules"}


def test_verdicts_equal_those_of_explained_scores(trained_app):
    with trained_app.database.snapshot() as connection:
        scorer = Scorer.open(trained_app.database, connection, ScoringOptions())
        customers = pl.DataFrame(connection.execute(select(customer_numbers).limit(80)).all())
        customers = customers.cast({"customer_no": pl.Int32}).reverse()
        expected = [score.oracle for score in scorer.explain(customers)]
        cached_features = scorer.load_feature_rows(customers.gather_every(2))
        assert scorer.compute_verdicts(customers, cached_features) == expected
    assert {verdict.agrees for verdict in expected} == {True, False}


def test_customer_without_readings_gets_finite_unexceptional_score(trained_app):
    trained_app.http.put("/v1/customers/new/1", json={"region": "Never seen", "tariff": 7})
    response = trained_app.http.get("/v1/customers/new/1/score")
    assert "NaN" not in response.text
    assert response.json()["last_read_on"] is None
    assert response.json()["score"] < trained_app.export_table("score")["score"].quantile(0.98)


def test_customer_list_is_scored_in_order_with_row_dates(trained_app):
    customer_list = "Customer ID;As of;note\nC0000009;15/07/2024;x\nC0000002;;y\nC0000009;;z"
    scores = trained_app.export_table(
        "score", customers=trained_app.write_input_file(customer_list)
    )
    current_scores = trained_app.export_table("score")
    past_scores = trained_app.export_table("score", as_of=AS_OF)
    expected = [
        (past_scores, "C0000009"),
        (current_scores, "C0000002"),
        (current_scores, "C0000009"),
    ]
    assert_frame_equal(
        scores, pl.concat(run.filter(customer_id=customer_id) for run, customer_id in expected)
    )


def test_scoring_job_over_http_matches_single_score(trained_app):
    request = {"customers": [{"customer_id": "C0000002", "as_of": str(AS_OF)}]}
    run = trained_app.run_job(trained_app.http.post("/v1/scores", json=request))["result"]
    (row,) = trained_app.http.get(f"/v1/scores/{run['run_id']}").json()
    single_score = trained_app.http.get(f"/v1/customers/C0000002/score?as_of={AS_OF}").json()
    assert row == {name: single_score[name] for name in COLUMNS}


def test_as_of_before_last_training_inspection_adds_note(trained_app):
    assert "flatter" in trained_app.run_command("score", as_of=AS_OF)["notes"][0]
    assert trained_app.run_command("score")["notes"] == []


@pytest.mark.parametrize(
    ("customer_list", "message"),
    [
        ("customer_id\nC0000001\nnobody", "Row 3, column customer_id: 'nobody' is not a known"),
        ("customer_id,as_of\nC0000001,soon", "Row 2, column as_of: 'soon' is not a date"),
        ("customer_id\n", "no rows"),
    ],
)
def test_invalid_customer_list_is_rejected(trained_app, customer_list, message):
    assert message in trained_app.run_failing_command(
        "score", customers=trained_app.write_input_file(customer_list)
    )


def test_scoring_requires_model_of_same_utility(trained_app):
    assert "No model is active for gas" in trained_app.run_failing_command("score", utility="gas")
    assert "is for electricity" in trained_app.run_failing_command("score", utility="gas", model=1)
    assert trained_app.http.get("/v1/customers/nobody/score").status_code == 404


def test_stored_run_has_score_schema(trained_app):
    run_id = trained_app.run_command("score")["run_id"]
    with trained_app.database.snapshot() as connection:
        batch = next(get_run(connection, run_id).iter_batches(SCORE_SCHEMA.names()))
    assert batch.schema == SCORE_SCHEMA
