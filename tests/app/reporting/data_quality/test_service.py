"""The data report."""

from datetime import date

import polars as pl
import pytest

from app.records.readings import partitions
from app.reporting.data_quality import service


def get_alerts_by_code(report):
    return {alert["code"]: alert for alert in report["utilities"][0]["alerts"]}


def import_inspections(harness, findings, day="2024-03-01"):
    """Import a customer, reading and inspection for each finding. None is a clean outcome."""
    rows = pl.DataFrame({"finding": findings}).with_columns(
        customer_id=pl.format("c{}", pl.int_range(pl.len()))
    )
    harness.import_records("customers", rows.drop("finding"))
    reading = {"period_end": date(2024, 1, 31), "consumption": 100}
    harness.import_records("readings", rows.select("customer_id", **reading))
    outcome = pl.when(pl.col("finding").is_null()).then(pl.lit("clean")).otherwise(pl.lit("ntl"))
    harness.import_records(
        "inspections", rows.with_columns(inspected_on=pl.lit(day), outcome=outcome)
    )


def test_empty_database_reports_missing_readings_and_labels(empty_app):
    report = empty_app.http.get("/v1/data/report").json()
    assert report == empty_app.run_command("data", "report")
    assert (report["status"], [*get_alerts_by_code(report)]) == (
        "failure",
        ["no_readings", "too_few_labels"],
    )
    assert "no water readings" in empty_app.invoke_command("data", "report", utility="water").stdout


def test_simulated_data_has_no_alerts_and_sums_across_partitions(
    empty_app, simulation_directory, monkeypatch
):
    monkeypatch.setattr(partitions, "PARTITION_RANGE_COUNT", 2)
    for record in ("customers", "readings", "inspections"):
        empty_app.import_records(record, simulation_directory / f"{record}.parquet")
    report = empty_app.run_command("data", "report")
    assert [utility_report["utility"] for utility_report in report["utilities"]] == [
        "electricity",
        "gas",
    ]
    for utility_report in report["utilities"]:
        assert utility_report["alerts"] == []
        readings, inspections = (
            pl.read_parquet(simulation_directory / f"{record}.parquet").filter(
                utility=utility_report["utility"]
            )
            for record in ("readings", "inspections")
        )
        months = readings.group_by("period_end").agg(pl.len(), pl.sum("consumption"))
        _, counts, energies = months.sort("period_end")
        assert [month["customers"] for month in utility_report["months"]] == counts.to_list()
        # Estimates move energy between months, and the monthly series has it in the same ones.
        series = empty_app.export_table("export", "consumption").filter(
            utility=utility_report["utility"]
        )
        expected = series.group_by("month").agg(pl.sum("consumption")).sort("month")["consumption"]
        assert [month["energy"] for month in utility_report["months"]] == pytest.approx(
            expected.to_list()
        )
        assert expected.sum() == pytest.approx(energies.sum())
        assert utility_report["labels"]["outcomes"] == dict(
            inspections["outcome"].value_counts().rows()
        )


def test_mismatched_customer_ids_raise_both_alerts(empty_app):
    empty_app.import_records("customers", "customer_id\n007\n8\n")
    empty_app.import_records(
        "readings", "customer_id,period_end,consumption\n7,2024-01-31,5\n8,2024-01-31,5\n"
    )
    alerts = get_alerts_by_code(empty_app.run_command("data", "report"))
    assert [*alerts] == [
        "too_few_labels",
        "readings_without_customer",
        "customers_without_readings",
    ]
    assert alerts["readings_without_customer"]["evidence"]["example_customers"] == ["7"]
    assert "For example: 007\n" in empty_app.invoke_command("data", "report").stdout


def test_cached_report_is_invalidated_by_a_findings_change(empty_app, monkeypatch):
    import_inspections(empty_app, ["magnet"] * 30 + ["odd"] * 3 + [None] * 40)
    before = empty_app.run_command("data", "report")
    assert before["utilities"][0]["labels"]["models"] == {"any": 33}
    assert "'magnet' (30), 'odd' (3)" in get_alerts_by_code(before)["findings_without_type"]["text"]
    with monkeypatch.context() as patch:
        patch.delattr(service, "_scan_readings")
        assert empty_app.run_command("data", "report") == before
    empty_app.run_command("findings", "set", "Magnet", "MT")
    labels = empty_app.run_command("data", "report")["utilities"][0]["labels"]
    assert labels["loss_types"] == {"MT": 30, "unknown": 3}
    assert labels["models"] == {"MT": 30, "any": 33}


def test_inspections_on_the_first_reading_date_are_not_labels(empty_app):
    import_inspections(empty_app, ["magnet"] * 30 + [None] * 40, day="2024-01-31")
    alerts = get_alerts_by_code(empty_app.run_command("data", "report"))
    assert alerts["visits_without_readings"]["evidence"]["count"] == 70
    assert "There are 0 and 0." in alerts["too_few_labels"]["text"]
    assert "There are 0 and 0." in empty_app.run_failing_command("train")
