"""The evaluation job and its report."""

import re
from datetime import date

import polars as pl
import pytest
from threadpoolctl import threadpool_limits

from app.records.snapshot import CustomerSnapshot
from app.reporting.evaluations import plots
from app.reporting.evaluations.replay import find_past_campaign
from app.reporting.evaluations.schemas import EvaluationRequest
from models.evaluation.estimates import Estimate

MARKUP = "<script>alert($x_1$)</script>"


@pytest.mark.slow
def test_evaluation_replays_latest_campaign_and_stores_no_model(
    empty_app, simulation_directory, monkeypatch
):
    monkeypatch.setattr("models.evaluation.bootstrap.DRAW_COUNT", 50)
    day = pl.col("inspected_on")
    large_campaign = pl.when(day.is_between(date(2024, 6, 1), date(2024, 8, 31))).then(
        pl.lit(MARKUP)
    )
    small_campaign = pl.when(day >= date(2024, 12, 29)).then(pl.lit("small"))
    inspections = pl.read_parquet(simulation_directory / "inspections.parquet")
    inspections = inspections.with_columns(
        campaign_id=pl.coalesce(large_campaign, small_campaign), ntl_type=None, finding=None
    )
    customers = pl.read_parquet(simulation_directory / "customers.parquet")
    empty_app.import_records(
        "customers", customers.with_columns(pl.col("region").replace("South", MARKUP))
    )
    empty_app.import_records("readings", simulation_directory / "readings.parquet")
    empty_app.import_records("inspections", inspections)

    request = {"booster": "lightgbm", "resampling": "none", "as_of": "2024-12-31"}
    with threadpool_limits(1):
        job = empty_app.run_job(empty_app.http.post("/v1/evaluations?language=es", json=request))
    assert job["status"] == "succeeded", job["error"]
    path = f"/v1/evaluations/{job['result']['evaluation_id']}"
    report = empty_app.http.get(f"{path}/report?format=json").json()
    assert empty_app.run_command("models", "list") == []
    assert empty_app.http.get(path).json()["verdict"] == report["verdict"]
    assert empty_app.http.get("/v1/evaluations?utility=gas").json()["items"] == []
    assert [row["id"] for row in empty_app.run_command("evaluations", "list")] == [report["id"]]
    assert report["data"]["last_visit"] < "2024-12-31"
    assert report["leaks"]["suspects"] == []

    replay = report["replay"]
    electricity = inspections.filter(utility="electricity")
    campaign_inspections = electricity.filter(campaign_id=MARKUP)
    assert (replay["campaign_id"], replay["size"]) == (
        MARKUP,
        campaign_inspections["customer_id"].n_unique(),
    )
    assert (
        replay["campaign"]["losses"]
        == campaign_inspections.filter(outcome="ntl")["customer_id"].n_unique()
    )
    earlier = electricity.filter(day < date(2024, 6, 1), pl.col("outcome").is_in(["ntl", "clean"]))
    assert replay["trained_on"] <= earlier.height
    assert 5000 < replay["eligible"] < customers.height

    page = empty_app.http.get(f"{path}/report").text
    assert page.count("&lt;script&gt;") == 2
    assert not re.search(r'<script|https?:|src=|href="[^#]|url\([^#]', page)
    assert (
        empty_app.run_command(
            "evaluations", "report", report["id"], out=empty_app.directory / "r.html"
        )
        == report
    )
    assert (empty_app.directory / "r.html").read_text() == page

    # The job ran in Spanish.
    assert "ranked highest" in report["verdict"]["findings"][0]
    (summary,) = empty_app.http.get("/v1/evaluations?language=pt").json()["items"]
    assert summary["verdict"]["headline"].startswith("O modelo")
    page = empty_app.http.get(f"{path}/report?language=pt").text
    assert summary["verdict"]["headline"] in page
    assert ">Regra de queda</text>" in page
    text = re.sub(r"<style.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL)
    assert not re.findall(r".{20}\b(?:the|and|of|with|from|el|los)\b.{20}", text)

    def find_campaign_months(**request):
        with empty_app.database.snapshot() as connection:
            snapshot = CustomerSnapshot(empty_app.database, connection, "electricity")
            campaign = find_past_campaign(snapshot, EvaluationRequest(**request))
        return campaign.as_of.month, campaign.last_day.month

    assert find_campaign_months(replay_from="2024-02-01", replay_to="2024-03-31") == (2, 3)
    assert find_campaign_months(campaign_id="small") == (12, 12)


def test_invalid_evaluation_requests_are_rejected_with_the_cause(empty_app):
    assert "at least 20 inspections" in empty_app.run_failing_command("evaluate")
    assert "campaign_id 'spring'" in empty_app.run_failing_command("evaluate", campaign_id="spring")
    assert "give both" in empty_app.run_failing_command("evaluate", replay_from="2024-01-01")
    assert ".html or .json" in empty_app.run_failing_command(
        "evaluate", out=empty_app.directory / "report.csv"
    )
    assert empty_app.http.get("/v1/evaluations/1/report").status_code == 404
    assert empty_app.create_client("inspector").post("/v1/evaluations").status_code == 403


def test_plot_text_is_escaped():
    plot = plots.plot_rate_bars(MARKUP, {MARKUP: Estimate(value=0.5, low=0.4, high=0.6)})
    assert "<script" not in plot
    assert plot.count("&lt;script&gt;alert($x_1$)") == 3
