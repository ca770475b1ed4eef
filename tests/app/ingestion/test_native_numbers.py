"""A cell with a numeric type keeps its value, whatever the decimal mark of the text cells."""

import json

import polars as pl
import pytest
import xlsxwriter

DAY = "2024-01-31"


@pytest.fixture(params=["xlsx", "json"])
def write_table(request, empty_app):
    def write_rows(header, *rows):
        path = empty_app.directory / f"mixed.{request.param}"
        if request.param == "json":
            path.write_text(json.dumps([dict(zip(header, row, strict=True)) for row in rows]))
            return path
        with xlsxwriter.Workbook(path) as workbook:
            sheet = workbook.add_worksheet()
            for row_index, row in enumerate([header, *rows]):
                sheet.write_row(row_index, 0, row)
        return path

    return write_rows


def export_consumption(empty_app):
    return [amount for *_, amount in sorted(empty_app.export_readings())]


@pytest.mark.parametrize(
    ("peak", "valley", "options", "total"),
    [
        ("2,5", 1, {}, 3.5),
        ("1.212,5", 1, {}, 1213.5),
        ("1.212", 1, {"decimal_mark": ","}, 1213),
        ("-", "2,5", {}, 2.5),
        ("-", 1, {"decimal_mark": ","}, 1),
        ("2.5", 1, {}, 3.5),
        ("7", 1, {}, 8),
    ],
)
def test_native_number_in_text_column_keeps_value(
    empty_app, write_table, peak, valley, options, total
):
    header = ["customer_id", "period_end", "peak", "valley"]
    path = write_table(header, ["a", DAY, 1.234, 2], ["b", DAY, peak, valley])
    mapping = empty_app.write_mapping('[columns]\nconsumption = ["peak", "valley"]')
    empty_app.import_records("readings", path, mapping=mapping, **options)
    assert export_consumption(empty_app) == [3.234, total]


def test_native_number_in_wide_table_keeps_value(empty_app, write_table):
    header = ["customer_id", "2024-01", "2024-02"]
    empty_app.import_records("readings", write_table(header, ["a", 1.234, "2,5"], ["b", 3, 4.125]))
    assert export_consumption(empty_app) == [1.234, 2.5, 3, 4.125]


def test_native_number_in_translated_column_keeps_value(empty_app, write_table):
    path = write_table(
        ["customer_id", "period_end", "consumption"], ["a", DAY, 1.234], ["b", DAY, "nil"]
    )
    mapping = empty_app.write_mapping('decimal_mark = ","\n[values.consumption]\nnil = 0')
    empty_app.import_records("readings", path, mapping=mapping)
    assert export_consumption(empty_app) == [1.234, 0]


def test_native_number_in_custom_column_keeps_value(empty_app):
    rows = pl.DataFrame({"customer_id": ["a"], "load": [1.234]})
    empty_app.import_records("customers", rows, decimal_mark=",")
    assert empty_app.export_table("export", "customers")["load"].to_list() == [1.234]


def test_native_number_in_code_column_stays_text(empty_app, write_table):
    header = ["customer_id", "tariff", "route"]
    empty_app.import_records(
        "customers", write_table(header, [1.5, 2.1, 1.234], ["b", "2.0A", "north"])
    )
    exported = empty_app.export_table("export", "customers").select(header).sort("customer_id")
    assert exported.rows() == [("1.5", "2.1", "1.234"), ("b", "2.0A", "north")]
