"""Detection of encodings, separators and value formats, and handling of malformed files."""

import time
from datetime import date

import polars as pl
import pytest

from app.ingestion.readers import csv_reader

PLAIN_CSV = "customer_id,period_end,consumption,code\n007,2024-01-31,-1212.5,dañado\n"
HEADER = "customer_id;period_end;consumption;code\n"
DIALECTS = {
    "byte-order mark": PLAIN_CSV.encode("utf-8-sig"),
    "unicode text": PLAIN_CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows": PLAIN_CSV.encode("cp1252"),
    "title and blank rows": f"Bills of January\n\n{PLAIN_CSV}\n,,,\n".encode(),
    "worded header": PLAIN_CSV.replace("customer_id", " Customer ID ").encode(),
    "continental": f"{HEADER}007;31.01.2024;-1.212,5;dañado\n".encode(),
    "american": f"{HEADER}007;1/31/24 12:00 AM;-1,212.50;dañado\n".encode(),
    "trailing minus": f"{HEADER}007;20240131;1.212,5-;dañado\n".encode(),
    "brackets": f"{HEADER}007;31 Jan 2024;(1,212.5);dañado\n".encode(),
}


def write_bytes(empty_app, content, name="saved.csv"):
    (empty_app.directory / name).write_bytes(content)
    return empty_app.directory / name


@pytest.mark.parametrize("dialect", DIALECTS)
def test_csv_dialects_give_same_reading(empty_app, dialect):
    assert (
        empty_app.import_records("readings", write_bytes(empty_app, DIALECTS[dialect]))["rejected"]
        == 0
    )
    exported = empty_app.export_table("export", "readings")
    assert exported.select("customer_id", "period_end", "consumption", "code").rows() == [
        ("007", date(2024, 1, 31), -1212.5, "dañado")
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252", "latin-1"])
def test_detect_encoding_ignores_unusual_characters(empty_app, encoding):
    for name in ("Ü", "\x1b[32mPeña\x1b[0m"):
        content = "customer_id,name\n" + f"1,{name}\n" * 30
        empty_app.import_records("customers", write_bytes(empty_app, content.encode(encoding)))
        assert empty_app.http.get("/v1/customers/1").json()["name"] == name


@pytest.mark.parametrize(
    ("row", "option", "column", "expected"),
    [
        ("1;01/02/2024;5;", {"date_order": "dmy"}, "period_end", date(2024, 2, 1)),
        ("1;2024-01-31;1.234;", {"decimal_mark": ","}, "consumption", 1234),
    ],
)
def test_ambiguous_value_requires_option(empty_app, row, option, column, expected):
    message = empty_app.run_failing_command(
        "import", "readings", empty_app.write_input_file(f"{HEADER}{row}\n")
    )
    assert all(part in message for part in (column, "row 2", *option))
    empty_app.import_records("readings", f"{HEADER}{row}\n", **option)
    assert empty_app.export_table("export", "readings")[column].to_list() == [expected]


def test_numeric_text_in_workbook_is_parsed_except_codes(empty_app):
    cells = {"customer_id": [7, 8], "income": ["21400", "900"], "route": ["012", "13"]}
    pl.DataFrame(cells).write_excel(path := empty_app.directory / "typed.xlsx")
    empty_app.import_records("customers", path)
    exported = empty_app.export_table("export", "customers").select(*cells)
    assert exported.rows() == [("7", 21400, "012"), ("8", 900, "13")]


def test_row_with_extra_separator_is_rejected(empty_app):
    valid_rows = "".join(f"{number},Ann,South\n" for number in range(20))
    result = empty_app.import_records(
        "customers", f"customer_id,name,region\n{valid_rows}x,Li, Bo,North\ny,Al,\n"
    )
    assert result["accepted"] == 21
    assert [(reject["row"], reject["cause"]) for reject in result["rejects"]] == [
        (22, "has 4 cells, but the header has 3")
    ]


def test_unreadable_file_reports_cause(empty_app):
    for name, content, cause in [
        ("a.xlsx", b"", "is empty"),
        ("a.xlsx", b"customer_id\n1\n", "a.xlsx cannot be read"),
        ("a.parquet", b"customer_id\n1\n", "a.parquet cannot be read"),
        ("a.json", b'[{"customer_id": ', "premature EOF"),
        ("a.json", b"[1]", "Row 1 is not a JSON object"),
        ("a.csv", b"client,region\n1,South\n", "No column is named customer_id"),
        ("a.pdf", b"customer_id\n1\n", "must end in"),
    ]:
        assert cause in empty_app.run_failing_command(
            "import", "customers", write_bytes(empty_app, content, name)
        )


def test_invalid_utf8_after_sample_suggests_encoding_option(empty_app, monkeypatch):
    monkeypatch.setattr(csv_reader, "SAMPLE_BYTES", 64)
    content = "customer_id,name\n" + "1,Ann\n" * 30 + "2,Peña\n"
    path = write_bytes(empty_app, content.encode("cp1252"))
    assert "set `encoding`" in empty_app.run_failing_command("import", "customers", path)


def test_trailing_separators_are_ignored_in_every_block(empty_app, monkeypatch):
    monkeypatch.setattr(csv_reader, "BLOCK_BYTES", 256)
    parse_ragged_rows = csv_reader._parse_ragged_rows

    def parse_with_delay(*arguments):
        batch = parse_ragged_rows(*arguments)
        # The delay lets pyarrow read ahead, as it does on a busy machine.
        time.sleep(0.01)
        return batch

    monkeypatch.setattr(csv_reader, "_parse_ragged_rows", parse_with_delay)
    rows = "".join(f"{number},South,\n" for number in range(200))
    result = empty_app.import_records("customers", f"customer_id,region\n{rows}x,North,7\n")
    assert (result["accepted"], result["rejects"][0]["row"]) == (200, 202)


def test_row_numbers_are_kept_across_blocks(empty_app, monkeypatch):
    monkeypatch.setattr(csv_reader, "BLOCK_BYTES", 256)
    invalid_rows = {50: "a,1,2", 51: "b,north", 120: "c", 170: "d,91", 201: "e,1,2"}
    rows = "".join(invalid_rows.get(row, f"{row},1.5") + "\n" for row in range(2, 202))
    result = empty_app.import_records("customers", f"customer_id,latitude\n{rows}")
    assert (result["accepted"], [reject["row"] for reject in result["rejects"]]) == (
        195,
        [*invalid_rows],
    )
