"""Downloading rejects, and undoing imports."""

import io
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.app.simulated_months import scale_consumption, simulate_later_months


def build_readings(*amounts, first_month=1):
    return [
        {"customer_id": "1", "period_end": date(2024, index, 28), "consumption": amount}
        for index, amount in enumerate(amounts, first_month)
    ]


def build_csv_with_invalid_rows(invalid_count):
    rows = (
        f"{index},2024-01-31,{'=oops' if index < invalid_count else 5}" for index in range(2000)
    )
    return "\n".join(["customer_id,period_end,consumption", *rows])


def test_all_rejects_are_downloadable_after_success_or_failure(empty_app):
    result = empty_app.import_records("readings", build_csv_with_invalid_rows(150))
    assert (result["accepted"], result["rejected"], len(result["rejects"])) == (1850, 150, 100)
    rejects = pl.read_csv(
        io.BytesIO(empty_app.http.get(f"/v1/imports/{result['import_id']}/rejects").content)
    )
    assert rejects.height == 150
    assert rejects.row(-1) == (151, "consumption", "'=oops", "is not a number")

    output_path = empty_app.directory / "rejects.parquet"
    assert "over the limit of 10%" in empty_app.run_failing_command(
        "import",
        "readings",
        empty_app.write_input_file(build_csv_with_invalid_rows(201)),
        rejects=output_path,
    )
    assert pl.read_parquet(output_path).height == 201
    assert len(empty_app.run_command("imports", "list")) == 1


@pytest.mark.slow
def test_undo_restores_replaced_rows_unless_dependents_exist(empty_app):
    first_import_id = empty_app.import_records("readings", build_readings(1, 2))["import_id"]
    correction_id = empty_app.import_records("readings", build_readings(20, 3, first_month=2))[
        "import_id"
    ]
    empty_app.import_records("readings", build_readings(4, first_month=4))
    assert f"Undo these first: {correction_id}" in empty_app.run_failing_command(
        "imports", "undo", first_import_id
    )
    assert empty_app.http.post(f"/v1/imports/{first_import_id}/undo").status_code == 409

    assert empty_app.run_job(empty_app.http.post(f"/v1/imports/{correction_id}/undo"))["result"][
        "undone_at"
    ]
    assert [amount for *_, amount in empty_app.export_readings()] == [1, 2, 4]
    assert "already undone" in empty_app.run_failing_command("imports", "undo", correction_id)
    empty_app.run_command("imports", "undo", first_import_id)
    assert [amount for *_, amount in empty_app.export_readings()] == [4]


def test_undo_removes_rows_from_merged_segments(empty_app):
    import_ids = [
        empty_app.import_records("readings", build_readings(index, first_month=index))["import_id"]
        for index in range(1, 10)
    ]
    empty_app.run_command("imports", "undo", import_ids[2])
    assert [amount for *_, amount in empty_app.export_readings()] == [1, 2, 4, 5, 6, 7, 8, 9]


def test_undo_restores_attribute_types(empty_app):
    empty_app.import_records("customers", "customer_id,income\n1,900")
    before = empty_app.export_table("export", "customers")
    faulty_import = empty_app.import_records(
        "customers", "customer_id,income,colour\n1,01,red\n2,02,blue"
    )
    empty_app.run_command("imports", "undo", faulty_import["import_id"])
    assert_frame_equal(empty_app.export_table("export", "customers"), before)


def test_undo_is_blocked_by_corrected_inspection(empty_app):
    inspection = {
        "customer_id": "1",
        "inspected_on": "2024-01-05",
        "outcome": "ntl",
        "inspection_id": "v1",
    }
    loaded = empty_app.import_records("inspections", [inspection])
    empty_app.http.put(
        "/v1/inspections/v1", json=inspection | {"outcome": "clean"}
    ).raise_for_status()
    assert "cannot be undone" in empty_app.run_failing_command(
        "imports", "undo", loaded["import_id"]
    )


def test_undo_restores_scores_and_health(trained_app):
    before = trained_app.export_table("score")
    faulty_import = trained_app.import_records(
        "readings", scale_consumption(simulate_later_months(1)[0], 1000)
    )
    assert trained_app.run_command("health")["status"] == "failure"
    trained_app.run_command("imports", "undo", faulty_import["import_id"])
    assert trained_app.run_command("health")["status"] != "failure"
    assert_frame_equal(trained_app.export_table("score"), before)


def test_undo_is_blocked_by_repeated_rows(empty_app):
    first_import_id = empty_app.import_records("readings", build_readings(1, 2))["import_id"]
    repeat_id = empty_app.import_records("readings", build_readings(1))["import_id"]
    assert f"Undo these first: {repeat_id}" in empty_app.run_failing_command(
        "imports", "undo", first_import_id
    )
    empty_app.run_command("imports", "undo", repeat_id)

    posted = {"customer_id": "1", "period_end": "2024-02-28", "consumption": 2}
    assert empty_app.http.post("/v1/readings", json=posted).json()["unchanged"] == 1
    assert "repeated some of its rows" in empty_app.run_failing_command(
        "imports", "undo", first_import_id
    )
    assert [amount for *_, amount in empty_app.export_readings()] == [1, 2]
