"""The `demo` command."""

from functools import partial

import polars as pl
import pytest

from app.cli.commands import demo
from app.db.embedded.server import run_embedded_postgres


@pytest.mark.slow
def test_demo_creates_campaign_in_separate_database(empty_app, monkeypatch, tmp_path):
    # The data depends on the current month, and a smaller sample can fail the significance test.
    monkeypatch.setattr(demo, "DEFAULT_CUSTOMER_COUNT", 6000)
    # Selecting the booster and the resampling would take most of the time.
    request_type = partial(demo.TrainingRequest, booster="catboost", resampling="none")
    monkeypatch.setattr(demo, "TrainingRequest", request_type)
    monkeypatch.setenv("METERHOUND_DATA_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    # This keeps the demo's server running between the two commands.
    with run_embedded_postgres(tmp_path / "demo"):
        first_run = empty_app.invoke_command("demo")
        second_report = empty_app.run_command("demo", out="second.csv")

    assert first_run.exit_code == 0, first_run.stderr
    assert first_run.stdout.startswith("All of this is simulated.")
    assert "Campaign 1: 100 of" in first_run.stdout
    # The second run reuses the model, and closes the first campaign to select the same leads.
    assert (second_report["id"], second_report["model_id"]) == (2, 1)
    first_leads = pl.read_csv(tmp_path / "demo-campaign.csv", infer_schema=False)
    second_ids = [lead["customer_id"] for lead in second_report["leads"]]
    assert second_ids == first_leads["customer_id"].to_list()
    assert all(lead["reasons"] for lead in second_report["leads"])
    assert empty_app.count_rows("jobs") == 0
