"""Handling of formula errors in workbooks."""

import pytest
import xlsxwriter

BAND_HEADERS = ["customer_id", "period_end", "peak", "valley", "ratio"]
SUM_MAPPING = 'ignore = ["ratio"]\n[columns]\nconsumption = ["peak", "valley"]'


def write_workbook(empty_app, header, *extra_rows):
    """Write a title, `header` at B4, 20 valid rows, and `extra_rows` from row 25."""
    valid_rows = [[f"c{index}", "2024-01-31", 1.234, 2, 3][: len(header)] for index in range(20)]
    with xlsxwriter.Workbook(path := empty_app.directory / "bills.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("B2", "Bills of January")
        for row, cells in enumerate([header, *valid_rows, *extra_rows], start=3):
            for column, cell in enumerate(cells, start=1):
                if str(cell).startswith("#"):
                    sheet.write_formula(row, column, "=A1", value=cell)
                else:
                    sheet.write(row, column, cell)
    return path


def list_rejects(result):
    return [(reject["row"], reject["cause"]) for reject in result["rejects"]]


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!", "#VALUE!", "#NUM!", "#NULL!"])
def test_formula_error_in_sum_term_rejects_row(empty_app, error):
    path = write_workbook(empty_app, BAND_HEADERS, ["x", "2024-01-31", error, 2, 3])
    result = empty_app.import_records(
        "readings", path, mapping=empty_app.write_mapping(SUM_MAPPING)
    )
    assert list_rejects(result) == [(25, f"has the error {error} in column peak")]
    assert [consumption for *_, consumption in empty_app.export_readings()] == [3.234] * 20


def test_formula_error_in_ignored_cell_or_na_is_accepted(empty_app):
    extra_rows = ["x", "2024-01-31", "#N/A", 2, "#DIV/0!"], ["Total", None, "#REF!", 42]
    result = empty_app.import_records(
        "readings",
        write_workbook(empty_app, BAND_HEADERS, *extra_rows),
        mapping=empty_app.write_mapping(SUM_MAPPING),
    )
    assert (result["accepted"], result["rejected"], result["skipped"]) == (21, 0, 1)


def test_formula_error_in_period_column_rejects_row(empty_app):
    header = ["customer_id", "read_on", "2024-01", "2024-02"]
    result = empty_app.import_records(
        "readings", write_workbook(empty_app, header, ["x", "2024-01-31", 1, "#REF!"])
    )
    assert list_rejects(result) == [(25, "has the error #REF! in column 2024-02")]
    assert result["accepted"] == 40


def test_formula_error_in_combined_file_rejects_row(empty_app):
    header = ["customer_id", "period_end", "consumption"]
    mapping = empty_app.write_mapping("[customers]\n[readings]")
    result = empty_app.import_records(
        "all", write_workbook(empty_app, header, ["x", "#REF!", 1]), mapping=mapping
    )
    assert list_rejects(result) == [(25, "has the error #REF! in column period_end")]


def test_name_error_fails_import_with_location(empty_app):
    path = write_workbook(empty_app, BAND_HEADERS, ["x", "2024-01-31", 1, "#NAME?", 3])
    message = empty_app.run_failing_command(
        "import", "readings", path, mapping=empty_app.write_mapping(SUM_MAPPING)
    )
    assert "Row 25, column valley has the error #NAME?" in message


def test_formula_error_in_scoring_list_fails_job(trained_app):
    path = write_workbook(trained_app, ["customer_id", "as_of"], ["x", "#VALUE!"])
    message = trained_app.run_failing_command(
        "score", customers=path, out=trained_app.directory / "scores.csv"
    )
    assert "Row 25" in message
    assert "#VALUE! in column as_of" in message


def test_formula_error_in_case_list_rejects_row(empty_app):
    mapping = empty_app.write_mapping('[constants]\ninspected_on = "2024-01-31"')
    path = write_workbook(empty_app, ["customer_id"], ["#REF!"], ["x"])
    result = empty_app.import_records("cases", path, others="unknown", mapping=mapping)
    assert list_rejects(result) == [(25, "has the error #REF! in column customer_id")]
