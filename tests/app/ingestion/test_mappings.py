"""Archives, JSON files, non-data rows, and mapping options and suggestions."""

import gzip
import json
import tomllib
import zipfile
from datetime import date
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from app.ingestion.mappings.schemas import parse_mapping

JAN, FEB = date(2024, 1, 31), date(2024, 2, 29)
READINGS_CSV = "customer_id,period_end,consumption\n007,2024-01-31,5.5\n007,2024-02-29,7\n"
SPANISH_CSV = (
    "Informe de consumos\n"
    "\n"
    "Nº Cliente;Fecha lectura;Consumo (Wh);Servicio\n"
    "007;31/01/2024;5.500,0;ELEC\n"
)
OBJECTS = [
    {"customer_id": "007", "period_end": "2024-01-31", "consumption": 5.5},
    {"consumption": 7, "customer_id": "007", "period_end": "2024-02-29", "code": None},
]


def write_zip(path, **members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name.replace("_", "."), text)


FILE_WRITERS = {
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(READINGS_CSV.encode())),
    "a.ZIP": lambda path: write_zip(path, bills_csv=READINGS_CSV, readme_txt="Hello"),
    "b.zip": lambda path: write_zip(
        path, readings_csv=READINGS_CSV, customers_csv="customer_id\n1"
    ),
    "a.jsonl": lambda path: path.write_text("\n\n".join(map(json.dumps, OBJECTS)), "utf-8-sig"),
    "lines.json": lambda path: path.write_text("\n".join(map(json.dumps, OBJECTS))),
    "wrapped.json": lambda path: path.write_text(json.dumps({"n": 2, "items": OBJECTS}), "utf-16"),
}


@pytest.mark.parametrize("name", FILE_WRITERS)
def test_archive_and_json_formats_give_same_readings(empty_app, name):
    FILE_WRITERS[name](empty_app.directory / name)
    assert empty_app.import_records("readings", empty_app.directory / name)["rejected"] == 0
    assert empty_app.export_readings() == [("007", JAN, 5.5), ("007", FEB, 7)]


def test_ambiguous_member_or_sheet_requires_option(empty_app):
    write_zip(path := empty_app.directory / "two.zip", a_csv=READINGS_CSV, b_csv=READINGS_CSV)
    assert "a.csv, b.csv" in empty_app.run_failing_command("import", "readings", path)
    assert (
        empty_app.import_records(
            "readings", path, mapping=empty_app.write_mapping('member = "b.csv"')
        )["accepted"]
        == 2
    )

    with xlsxwriter.Workbook(path := empty_app.directory / "two.xlsx") as workbook:
        for sheet in ("North", "South"):
            pl.DataFrame({"customer_id": [sheet]}).write_excel(workbook, sheet)
    assert "North, South have the same columns" in empty_app.run_failing_command(
        "import", "customers", path
    )
    assert empty_app.import_records("customers", path, sheet="South")["accepted"] == 1


def test_invalid_json_line_is_one_reject(empty_app):
    lines = [json.dumps({"customer_id": index}) for index in range(20)]
    (path := empty_app.directory / "a.jsonl").write_text(
        "\n".join([*lines[:3], "{oops", *lines[3:]])
    )
    result = empty_app.import_records("customers", path)
    assert (result["accepted"], result["rejects"][0]["row"]) == (20, 4)


@pytest.mark.parametrize(
    "extra",
    [
        "Total,,12.5",
        ",TOTAL:,12.5",
        ",,12.5",
        READINGS_CSV.splitlines()[0],
        "Exported on 3 March by billing",
    ],
)
def test_non_data_rows_are_skipped(empty_app, extra):
    result = empty_app.import_records("readings", f"{READINGS_CSV}{extra}\n")
    assert (result["accepted"], result["rejected"], result["skipped"]) == (2, 0, 1)


def test_total_row_is_skipped_but_similar_customer_is_kept(empty_app):
    empty_app.import_records(
        "customers",
        "customer_id,name,contracted_power_kw\n1,Total Energies SA,5\nTOTAL7,,3\nTotal,,8\n",
    )
    assert empty_app.export_table("export", "customers")["customer_id"].to_list() == ["1", "TOTAL7"]


def test_mapping_renames_sums_translates_and_converts(empty_app):
    mapping = """
        unit = "m3"
        conversion_factor = 11.5
        date_format = "%m%d%Y"
        ignore = ["junk"]
        categories = ["code"]
        constants = { meter_id = "main" }
        values = { utility = { GAZ = "gas" }, estimated = { E = true, R = false } }
        [columns]
        customer_id = "Client"
        period_end = "read"
        period_months = "months"
        utility = "kind"
        estimated = "how"
        consumption = ["band 1", "band 2"]
    """
    rows = (
        "client,read,months,kind,how,band 1,band 2,junk,code\n"
        "7,02292024,2,gaz,e,1.5,,x,12\n"
        "7,12312023,0,GAZ,R,2,4,y,13"
    )
    empty_app.import_records("readings", rows, mapping=empty_app.write_mapping(mapping))
    exported = empty_app.export_table("export", "readings")
    assert exported.select(
        "utility", "meter_id", "period_start", "estimated", "consumption", "code"
    ).rows() == [
        ("gas", "main", None, False, 69.0, "13"),
        ("gas", "main", date(2024, 1, 1), True, 17.25, "12"),
    ]
    assert "junk" not in exported.columns


def test_unit_column_is_applied_per_row(empty_app):
    rows = (
        "customer_id,period_end,consumption,unit,utility\n"
        "1,2024-01-31,1500,Wh,\n"
        "2,2024-01-31,2,MWh,\n"
        "3,2024-01-31,9,m3,water\n"
    )
    empty_app.import_records("readings", rows)
    assert [amount for *_, amount in empty_app.export_readings()] == [1.5, 2000, 9]
    assert "needs a conversion_factor" in empty_app.run_failing_command(
        "import", "readings", empty_app.write_input_file(rows + "4,2024-01-31,9,m3,gas")
    )


@pytest.mark.parametrize("month", ["2024-02", "02/2024", "Feb-24", "février 2024", "202402"])
def test_month_as_period_end_is_last_day(empty_app, month):
    empty_app.import_records("readings", f"customer_id,period_end,consumption\n1,{month},5")
    assert empty_app.export_readings() == [("1", FEB, 5)]


def test_swap_and_register_options_resolve_key_conflicts(empty_app):
    rows = "customer_id,period_end,consumption\n1,2024-03-01,5\n1,2024-03-01,6\n1,2024-03-20,7\n"
    assert "same key as row 3" in empty_app.run_failing_command(
        "import", "readings", empty_app.write_input_file(rows)
    )
    empty_app.import_records(
        "readings",
        rows,
        mapping=empty_app.write_mapping('swap_day_and_month = true\nsame_key = "registers"'),
    )
    assert empty_app.export_readings() == [
        ("1", date(2024, 1, 3), 6),
        ("1", date(2024, 1, 3), 5),
        ("1", date(2024, 3, 20), 7),
    ]


def test_suggested_mapping_imports_file(empty_app):
    error_message = empty_app.run_failing_command(
        "import", "readings", empty_app.write_input_file(SPANISH_CSV)
    )
    result = empty_app.import_records("readings", SPANISH_CSV, dry_run=True)
    assert result["proposed_mapping"] in error_message
    assert result["understood"]["file"]["header_row"] == 3
    assert result["understood"]["first_rows"][0]["consumption"] == 5.5
    assert (
        "5.500,0 → 5500.0"
        in empty_app.invoke_command(
            "import", "readings", empty_app.write_input_file(SPANISH_CSV), dry_run=True
        ).stdout
    )
    assert empty_app.export_readings() == []

    empty_app.run_command(
        "mappings", "save", "billing", empty_app.write_mapping(result["proposed_mapping"])
    )
    empty_app.import_records("readings", SPANISH_CSV, mapping="billing")
    assert empty_app.export_readings() == [("007", JAN, 5.5)]


def test_mapping_and_dry_run_routes(empty_app):
    def upload_file(query="", **parts):
        files = {"file": ("bills.csv", SPANISH_CSV), **parts}
        return empty_app.run_job(empty_app.http.post(f"/v1/imports/readings?{query}", files=files))

    toml = upload_file("dry_run=true")["result"]["proposed_mapping"]
    assert upload_file()["error"]["proposed_mapping"] == toml
    assert tomllib.loads(toml)["unit"] == "wh"
    empty_app.http.put("/v1/mappings/billing", json={"toml": toml}).raise_for_status()
    assert upload_file("mapping_name=billing")["result"]["accepted"] == 1
    assert upload_file(mapping=("m.toml", toml))["result"]["unchanged"] == 1
    assert upload_file(mapping=(None, toml))["result"]["unchanged"] == 1
    assert empty_app.http.delete("/v1/mappings/billing").status_code == 204
    assert empty_app.run_command("mappings", "list") == []


def test_dry_run_describes_sum_terms_and_constants(empty_app):
    mapping = empty_app.write_mapping('columns.consumption = ["a", "b"]\nconstants.utility = "gas"')
    rows = "customer_id,period_end,a,b,_term\n1,2024-01-31,2,3,x\n,,,,\n"
    result = empty_app.import_records("readings", rows, mapping=mapping, dry_run=True)
    assert (result["accepted"], result["rejected"]) == (1, 0)
    assert {column["header"]: column["read_as"] for column in result["understood"]["columns"]} == {
        "a": "part of consumption",
        "b": "part of consumption",
        "customer_id": "customer_id",
        "period_end": "period_end",
        "_term": "an attribute",
        "utility (constant)": "utility",
    }


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        ('columns.consumption = "kwh"', "names a column 'kwh'"),
        ('unit = "furlong"', "use Wh"),
        ("colums = {}", "colums"),
        ('wide_columns = "m{n}"', "counted_from"),
        ('values.outcom = { 1 = "ntl" }', "values for outcom"),
        ("[columns", "not valid TOML"),
    ],
)
def test_invalid_mapping_reports_cause(empty_app, mapping, cause):
    assert cause in empty_app.run_failing_command(
        "import",
        "readings",
        empty_app.write_input_file(READINGS_CSV),
        mapping=empty_app.write_mapping(mapping),
    )


def test_example_mappings_are_valid():
    examples = list(Path("examples").glob("*.toml"))
    assert all(parse_mapping(path.read_text()).model_fields_set for path in examples)
    assert examples
