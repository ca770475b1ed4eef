"""Detection of a file that is imported as the wrong record type."""

import pytest

CUSTOMERS = "customer_id,region,tariff\n1,North,domestic"


@pytest.mark.parametrize(
    ("record", "content"),
    [
        ("readings", "Customer ID,Period End,Consumption,tariff\n1,2024-01-31,300,x"),
        ("readings", "customer_id,2024-01,2024-02,2024-03\n1,300,310,320"),
        ("inspections", "customer_id,inspected_on,outcome\n1,2024-01-31,clean"),
        ("events", "customer_id,occurred_on,event\n1,2024-01-31,magnet"),
    ],
)
def test_customer_import_rejects_file_of_other_record_type(empty_app, record, content):
    empty_app.import_records("customers", CUSTOMERS)
    before = empty_app.export_table("export", "customers")
    assert f"looks like {record}" in empty_app.run_failing_command(
        "import", "customers", empty_app.write_input_file(content)
    )
    assert empty_app.export_table("export", "customers").equals(before)


def test_customer_import_allows_some_foreign_columns(empty_app):
    content = "customer_id,region,tariff,inspected_on,outcome\n1,North,domestic,2024-01-31,clean"
    assert empty_app.import_records("customers", content)["accepted"] == 1
