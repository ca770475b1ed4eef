"""Estimates, multipliers and misread indexes, as the monthly consumption shows them."""

import pytest

MONTH_ENDS = ["2023-12-31", "2024-01-31", "2024-02-29", "2024-03-31", "2024-04-30", "2024-05-31"]
DAYS = [31, 29, 31, 30, 31]


def load_series(harness, columns, rows, **options):
    lines = (f"1,{day},{row}" for day, row in zip(MONTH_ENDS, rows, strict=False))
    harness.import_records(
        "readings", "\n".join([f"customer_id,period_end,{columns}", *lines]), **options
    )


def export_amounts(harness):
    return harness.export_table("export", "consumption")["consumption"].to_list()


@pytest.mark.parametrize("catch_up", [1000, -350])
def test_catch_up_is_spread_over_its_run_of_estimates(empty_app, catch_up):
    rows = ["310,false", *["200,true"] * 3, f"{catch_up},false", "310,false"]
    load_series(empty_app, "consumption,estimated", rows)
    expected = [(600 + catch_up) * days / sum(DAYS[:4]) for days in DAYS[:4]]
    assert export_amounts(empty_app)[-5:] == pytest.approx([*expected, 310])
    stored = empty_app.export_table("export", "readings")
    assert stored["consumption"].to_list() == [310, 200, 200, 200, catch_up, 310]
    assert stored["estimated"].sum() == 3


def test_actual_index_below_estimates_gives_no_negative_month(empty_app):
    load_series(
        empty_app, "index_end,estimated", ["1000,false", "1500,true", "2000,true", "1910,false"]
    )
    assert export_amounts(empty_app) == pytest.approx([310, 290, 310])


def test_blank_multiplier_takes_last_one_of_its_meter(empty_app):
    empty_app.import_records("customers", "customer_id,multiplier\n1,7")
    rows = ["100,40,A", "110,,A", "120,20,A", "130,,A", "0,,B", "10,,B"]
    load_series(empty_app, "index_end,multiplier,meter_id", rows)
    assert export_amounts(empty_app) == [400, 200, 200, 70]


def test_customer_multiplier_applies_from_its_valid_from(empty_app):
    load_series(empty_app, "index_end", ["100", "110", "120"])
    empty_app.import_records(
        "customers", "customer_id,Multiplier,valid_from\n1,40,2024-01-15\n1,80,2024-02-10"
    )
    assert export_amounts(empty_app) == [400, 800]
    assert empty_app.export_table("export", "readings")["consumption"].to_list() == [None, 400, 800]


def test_blank_multiplier_is_inherited_through_a_unit_conversion(empty_app):
    rows = ["100,4,11", "110,,11", "120,,12"]
    toml = 'unit = "m3"\nconstants.utility = "gas"\ncolumns.conversion_factor = "kwh_per_m3"'
    load_series(
        empty_app, "index_end,multiplier,kwh_per_m3", rows, mapping=empty_app.write_mapping(toml)
    )
    assert export_amounts(empty_app) == pytest.approx([440, 480])


@pytest.mark.parametrize(
    "misread", [["0", "20910"], ["2060", "20910"], ["29600", "20910"], ["0", "0"]]
)
def test_contradicted_index_is_bridged_and_reported(empty_app, misread):
    load_series(empty_app, "index_end", ["20000", "20310", *misread, "21210"])
    assert export_amounts(empty_app) == pytest.approx([310, 290, 310, 300])
    (report,) = empty_app.run_command("data", "report")["utilities"]
    assert report["readings"]["bridged_indexes"] == len(misread) - misread.count("20910")
    assert "bridged_indexes" in [alert["code"] for alert in report["alerts"]]


def test_overlapping_bills_replace_each_other_only_where_their_indexes_overlap(empty_app):
    bills = [
        "1,2024-01-01,2024-04-30,0,400",
        "1,2024-02-01,2024-05-31,400,500",
        "1,2024-02-01,2024-06-30,450,450",
        "1,2024-03-01,2024-07-31,400,700",
    ]
    header = "customer_id,period_start,period_end,index_start,index_end"
    empty_app.import_records("readings", "\n".join([header, *bills]))
    assert empty_app.export_table("export", "readings")["consumption"].to_list() == [400, 0, 300]


def test_new_meter_that_passes_the_old_index_is_not_bridged(empty_app):
    load_series(empty_app, "index_end", ["0", "200", "20", "230"])
    assert export_amounts(empty_app) == [200, 20, 210]
