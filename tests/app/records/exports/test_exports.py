"""Round trips through the export formats, and formula escaping."""

import csv
import io
import zipfile
from datetime import date

import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, example, given, seed, settings
from hypothesis import strategies as st

from tests.app.harness import AppHarness

EXTENSIONS = ("csv", "parquet", "json", "xlsx")
EDGE_CASE_TEXTS = [
    "=1+1",
    "'=1",
    "-",
    "n/a",
    "NULL",
    "007",
    "1,5",
    "1.50",
    "true",
    'a"b',
    "a\nb",
    "_x0041_",
]
texts = st.sampled_from(EDGE_CASE_TEXTS) | st.text("ab1;,.'é中", min_size=1, max_size=6)
numbers = st.floats(-1e9, 1e9) | st.integers(0, 10**6).map(lambda integer: integer / 1000)
readings = st.fixed_dictionaries(
    {
        "customer_id": texts,
        "period_end": st.dates(date(1990, 1, 1), date(2024, 12, 31)),
        "consumption": numbers,
        "meter_id": st.none() | texts,
        "estimated": st.none() | st.booleans(),
        "remark": st.none() | texts,
        "voltage": st.none() | numbers,
    }
)


def build_reading(text, number):
    row = {"customer_id": text, "period_end": date(2024, 1, 2), "consumption": number}
    return row | {"meter_id": text, "estimated": None, "remark": text, "voltage": number}


@seed(1)
@settings(
    max_examples=3,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=[HealthCheck.too_slow],
)
@given(rows=st.lists(readings, min_size=1, max_size=6, unique_by=lambda row: row["customer_id"]))
@example(rows=[build_reading(text, 0.1 + 0.2) for text in EDGE_CASE_TEXTS])
@example(rows=[build_reading("1,234", 1.234), build_reading("2", 5.0)])
def test_readings_export_round_trips_in_every_format(
    create_database, migrated_database, tmp_path_factory, rows
):
    with create_database(template=migrated_database) as database:
        harness = AppHarness(database, tmp_path_factory.mktemp("round_trip"))
        harness.import_records("readings", rows)
        exported = harness.export_table("export", "readings").to_dicts()
        assert [{name: row.get(name) for name in rows[0]} for row in exported] == rows
        for extension in EXTENSIONS:
            harness.run_command(
                "export", "readings", out=(path := harness.directory / f"a.{extension}")
            )
            assert harness.import_records("readings", path)["unchanged"] == len(rows), extension


@pytest.mark.parametrize("record", ["customers", "inspections"])
def test_simulated_export_reimports_unchanged(empty_app, simulation_directory, record):
    rows = pl.read_parquet((simulation_directory / f"{record}.parquet").read_bytes()).head(200)
    empty_app.import_records(record, rows)
    for extension in EXTENSIONS:
        empty_app.run_command(
            "export", record, out=(path := empty_app.directory / f"a.{extension}")
        )
        assert empty_app.import_records(record, path)["unchanged"] == rows.height, extension


def test_formula_text_is_escaped_in_csv_and_xlsx(empty_app):
    empty_app.http.put("/v1/customers/1", json={"name": "=1+1", "address": "{=2+2}", "=own": "@x"})
    header, row = empty_app.http.get("/v1/exports/customers?format=csv").text.splitlines()
    assert "'=own" in header.split(",")
    assert {"'=1+1", "'@x"} <= set(row.split(","))
    assert empty_app.import_records("customers", f"{header}\n{row}\n")["unchanged"] == 1
    workbook = empty_app.http.get("/v1/exports/customers?format=xlsx").content
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml").decode()
    assert "<t>=1+1</t>" in sheet
    assert "<f" not in sheet


def test_empty_export_is_importable(empty_app):
    for extension in EXTENSIONS:
        assert empty_app.run_command(
            "export", "readings", out=(path := empty_app.directory / f"a.{extension}")
        )
        assert empty_app.import_records("readings", path)["accepted"] == 0


def test_export_to_missing_directory_reports_the_path(empty_app):
    output_path = empty_app.directory / "missing" / "a.csv"
    assert f"{output_path} cannot be written" in empty_app.run_failing_command(
        "export", "customers", out=output_path
    )


def test_csv_formulas_are_escaped_for_every_delimiter(empty_app):
    addresses = ["Main St 1;=1+1;", 'a;"=1+1"', "a\t@x", "a\n+1+1", "a;'=x", "a;b", "=a;-b"]
    customers = [
        {"customer_id": str(index), "address": text} for index, text in enumerate(addresses)
    ]
    empty_app.http.post("/v1/customers", json=customers).raise_for_status()
    content = empty_app.http.get("/v1/exports/customers?format=csv").text
    for delimiter in ",;\t":
        rows = csv.reader(io.StringIO(content), delimiter=delimiter)
        assert [cell for row in rows for cell in row if cell.lstrip('"')[:1] in {*"=+-@"}] == []
    assert empty_app.import_records("customers", content)["unchanged"] == len(addresses)
