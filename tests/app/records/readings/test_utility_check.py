"""Rejection of readings whose omitted `utility` is ambiguous."""

import polars as pl
import pytest


def build_bills(customer_count, month=1, **columns):
    period = {"period_start": f"2024-0{month}-01", "period_end": f"2024-0{month}-28"}
    return [
        {"customer_id": str(number), **period, "consumption": 300, **columns}
        for number in range(customer_count)
    ]


def test_readings_without_utility_are_refused_beside_another_utility(empty_app):
    electricity = build_bills(3)
    empty_app.import_records("readings", electricity)
    empty_app.import_records("readings", build_bills(3, utility="gas")[2:])
    message = empty_app.run_failing_command(
        "import", "readings", empty_app.write_input_file(build_bills(3, month=2))
    )
    assert "Row 3, column utility" in message
    assert "'2' has gas readings" in message
    assert empty_app.http.post("/v1/readings", json=build_bills(3, month=2)[2]).status_code == 422
    assert empty_app.import_records("readings", electricity)["unchanged"] == 3
    assert empty_app.import_records("readings", build_bills(2, month=2))["accepted"] == 2


@pytest.mark.parametrize("meter_ids", [(None, None), ("E", "G"), ("E", None)])
def test_large_file_without_utility_is_refused_where_it_covers_stored_bills(empty_app, meter_ids):
    empty_app.import_records("readings", build_bills(100, meter_id=meter_ids[0]))
    gas = build_bills(100, consumption=900, meter_id=meter_ids[1])
    assert "100 of 100 rows cover" in empty_app.run_failing_command(
        "import", "readings", empty_app.write_input_file(gas)
    )
    assert empty_app.export_table("export", "consumption")["consumption"].unique().to_list() == [
        300
    ]

    assert empty_app.import_records("readings", gas, set="utility=gas")["accepted"] == 100
    months = empty_app.export_table("export", "consumption").select("utility", "consumption")
    assert set(months.rows()) == {("electricity", 300), ("gas", 900)}


def test_corrections_among_new_bills_need_no_utility(empty_app):
    empty_app.import_records("readings", build_bills(100))
    result = empty_app.import_records(
        "readings", [*build_bills(90, consumption=1), *build_bills(100, month=2)]
    )
    assert (result["accepted"], result["replaced"]) == (100, 90)
    assert (
        empty_app.export_table("export", "consumption").filter(pl.col("consumption") == 1).height
        == 90
    )
