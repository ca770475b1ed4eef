"""Later rows on the period of stored bills, as the monthly consumption shows them."""

from datetime import date

import polars as pl
import pytest

HEADER = "customer_id,period_start,period_end,consumption,meter_id,bill_id,reading_type"
JANUARY = "2024-01-01,2024-01-31"
FEBRUARY = "2024-02-01,2024-02-29"
MARCH = "2024-03-01,2024-03-31"
BILLS = [f"{JANUARY},300,M1", f"{FEBRUARY},300,M1", f"{MARCH},300,M1"]
BILLS_WITH_IDS = [f"{bill},B{number}" for number, bill in enumerate(BILLS, 1)]
UNDATED_BILLS = [",2023-12-31,300", ",2024-01-31,300", ",2024-02-29,300", ",2024-03-31,300"]

# Each case has its files, in order, and the expected consumption of January to March.
CASES = {
    "rebill": ([BILLS, [f"{FEBRUARY},250,M1"]], [300, 250, 300]),
    "rebill without a meter": ([BILLS, [f"{FEBRUARY},250"]], [300, 250, 300]),
    "rebill a day earlier": ([BILLS, ["2024-02-01,2024-02-28,250,M1"]], [300, 250, 300]),
    "rebill with a new id": ([BILLS_WITH_IDS, [f"{FEBRUARY},250,M1,B9"]], [300, 250, 300]),
    "rebill of three months": ([BILLS, ["2024-01-01,2024-03-31,910"]], [310, 290, 310]),
    "rebill in the same file": ([[*BILLS, "2024-02-01,2024-02-28,250"]], [300, 250, 300]),
    "two rebills": ([BILLS, [f"{FEBRUARY},250"], [f"{FEBRUARY},200"]], [300, 200, 300]),
    "another meter": ([BILLS, [f"{FEBRUARY},250,M2"]], [300, 550, 300]),
    "undated rebill": ([UNDATED_BILLS, [",2024-03-31,250"]], [300, 300, 250]),
    "undated rebill a day earlier": ([UNDATED_BILLS, [",2024-03-30,250"]], [300, 300, 250]),
    "undated final bill": ([UNDATED_BILLS[:3], [",2024-03-02,20"]], [300, 300, 20]),
    "credit": ([BILLS, [f"{FEBRUARY},-50"]], [300, 250, 300]),
    "credit before its bill in one file": ([[f"{FEBRUARY},-50", *BILLS]], [300, 250, 300]),
    "credit within the period": ([BILLS, [",2024-02-15,-50"]], [300, 250, 300]),
    "credit on three months": ([BILLS, ["2024-01-01,2024-03-31,-91"]], [269, 271, 269]),
    "two credits": ([BILLS, [f"{FEBRUARY},-50"], [f"{FEBRUARY},-30"]], [300, 220, 300]),
    "corrected credit": (
        [BILLS, [f"{FEBRUARY},-50,,N1"], [f"{FEBRUARY},-30,,N1"]],
        [300, 270, 300],
    ),
    "credit, then rebill": ([BILLS, [f"{FEBRUARY},-50"], [f"{FEBRUARY},280"]], [300, 280, 300]),
    "debit": ([BILLS, [f"{FEBRUARY},40,,,adjustment"]], [300, 340, 300]),
    "adjustment before its bill": ([[f"{FEBRUARY},-50,,,adjustment"], BILLS], [300, 250, 300]),
    "negative rebill": ([BILLS, [f"{FEBRUARY},-20,,,regular"]], [300, -20, 300]),
    "corrected negative bill": (
        [[BILLS[0], f"{FEBRUARY},-50", BILLS[2]], [f"{FEBRUARY},-30"]],
        [300, -30, 300],
    ),
    "reversal": ([BILLS, [f"{FEBRUARY},-300,M1"]], [300, 0, 300]),
    "reversal, rebill": ([BILLS, [f"{FEBRUARY},-300,M1", f"{FEBRUARY},250,M1"]], [300, 250, 300]),
    "rebill, reversal": ([BILLS, [f"{FEBRUARY},250,M1", f"{FEBRUARY},-300,M1"]], [300, 250, 300]),
    "late reversal": ([BILLS, [f"{FEBRUARY},250"], [f"{FEBRUARY},-300"]], [300, 250, 300]),
    "reversal, equal rebill": (
        [BILLS, [f"{FEBRUARY},-300,M1", f"{FEBRUARY},300,M1"]],
        [300, 300, 300],
    ),
    "bill, reversal and rebill in one file": (
        [[f"{FEBRUARY},250,M1", f"{FEBRUARY},-300,M1", *BILLS]],
        [300, 250, 300],
    ),
    "bill, reversal and equal rebill in one file": (
        [[*BILLS, f"{FEBRUARY},-300,M1", f"{FEBRUARY},300,M1"]],
        [300, 300, 300],
    ),
    "cumulative files": (
        [
            BILLS[:2],
            [*BILLS[:2], f"{FEBRUARY},-300,M1", f"{FEBRUARY},250,M1"],
            [*BILLS, f"{FEBRUARY},-300,M1", f"{FEBRUARY},250,M1"],
        ],
        [300, 250, 300],
    ),
    "cancellation": ([BILLS, [f"{FEBRUARY},,,,cancellation"]], [300, None, 300]),
    "cancellation, rebill": (
        [BILLS, [f"{FEBRUARY},,M1,,cancellation", f"{FEBRUARY},250,M1"]],
        [300, 250, 300],
    ),
    "rebill, cancellation": (
        [BILLS, [f"{FEBRUARY},250,M1", f"{FEBRUARY},,M1,,cancellation"]],
        [300, 250, 300],
    ),
    "late cancellation of the replaced bill": (
        [BILLS_WITH_IDS, [f"{FEBRUARY},250,M1,B9"], [f"{FEBRUARY},,M1,B2,cancellation"]],
        [300, 250, 300],
    ),
    "cancellation of a credited bill": (
        [BILLS_WITH_IDS, [f"{FEBRUARY},-50"], [f"{FEBRUARY},,,B2,cancellation"]],
        [300, None, 300],
    ),
    "cancellation, then the same bill": (
        [BILLS, [f"{FEBRUARY},,,,cancellation"], [BILLS[1]]],
        [300, 300, 300],
    ),
    "purchases with ids": (
        [[BILLS[0], ",2024-02-10,50,M1,P1", ",2024-02-10,50,M1,P2"]],
        [300, 100, None],
    ),
    "purchases in two files": (
        [["2024-02-10,2024-02-10,50,,P1"], ["2024-02-10,2024-02-10,50,,P2"]],
        [None, 100, None],
    ),
    "typed purchases": ([[",2024-02-10,50,,,purchase"] * 2], [None, 100, None]),
    "purchases beside bills": ([BILLS, [",2024-02-10,50,,,purchase"]], [300, 350, 300]),
    "daily data on a bill's last day": ([BILLS, ["2024-02-29,2024-02-29,9,M1"]], [300, 300, 300]),
}


def build_csv(rows_by_customer):
    lines = (
        f"{customer},{row}{',' * (HEADER.count(',') - 1 - row.count(','))}"
        for customer, rows in rows_by_customer.items()
        for row in rows
    )
    return "\n".join([HEADER, *lines])


def export_months(harness):
    """Return each customer's consumption in January, February and March 2024."""
    rows = harness.export_table("export", "consumption").rows(named=True)
    amounts = {(row["customer_id"], row["month"]): round(row["consumption"], 6) for row in rows}
    return {
        customer: [amounts.get((customer, date(2024, month, 1))) for month in (1, 2, 3)]
        for customer, _ in amounts
    }


def build_case_files():
    names = {name: name.replace(",", "") for name in CASES}
    files = [
        build_csv(
            {names[name]: files[index] for name, (files, _) in CASES.items() if index < len(files)}
        )
        for index in range(3)
    ]
    return files, {names[name]: expected for name, (_, expected) in CASES.items()}


def test_later_rows_give_expected_consumption_however_often_delivered(empty_app):
    files, expected = build_case_files()
    for file in files:
        assert (
            empty_app.import_records("readings", file, set="utility=electricity")["rejected"] == 0
        )
    assert export_months(empty_app) == expected

    for file in [*files[::-1], empty_app.export_table("export", "readings")]:
        result = empty_app.import_records("readings", file, set="utility=electricity")
        assert (result["accepted"], result["replaced"], result["rejected"]) == (0, 0, 0)
    assert export_months(empty_app) == expected


def test_undo_restores_consumption_of_each_earlier_delivery(empty_app):
    states = []
    for file in build_case_files()[0]:
        before = export_months(empty_app)
        states.append(
            (before, empty_app.import_records("readings", file, set="utility=gas")["import_id"])
        )
    for before, import_id in reversed(states):
        empty_app.run_command("imports", "undo", import_id)
        assert export_months(empty_app) == before


def test_export_reproduces_consumption_in_another_utility(empty_app):
    files, expected = build_case_files()
    for file in files:
        empty_app.import_records("readings", file, set="utility=gas")
    exported = empty_app.export_table("export", "readings")
    empty_app.import_records(
        "readings", exported.with_columns(customer_id="copy " + pl.col("customer_id"))
    )
    months = export_months(empty_app)
    assert {name: months[f"copy {name}"] for name in expected} == expected


@pytest.mark.parametrize(
    "row",
    ["2024-02-01,2024-02-28,250", f"{FEBRUARY},-50", f"{FEBRUARY},,,,cancellation"],
    ids=["rebill", "credit", "cancellation"],
)
def test_undated_amendment_is_replaced_and_recorded_today(empty_app, row):
    empty_app.import_records("readings", build_csv({"1": BILLS}))
    assert empty_app.import_records("readings", build_csv({"1": [row]}))["replaced"] == 1
    history = empty_app.export_table("export", "readings", history=True)
    assert history["recorded_on"].drop_nulls().to_list() == [date.today()]


def test_purchases_with_different_times_of_day_add_up(empty_app):
    days = "\n".join(f"1,2024-02-{day} 12:00,10" for day in range(11, 20))
    header = "customer_id,period_end,consumption\n1,2024-01-31,0\n"
    empty_app.import_records(
        "readings", f"{header}1,2024-02-10 09:13,50\n1,2024-02-10 17:40,50\n{days}"
    )
    result = empty_app.import_records(
        "readings", f"{header}1,2024-02-10 9:13 PM,50\n1,2024-02-10 5:40 PM,50"
    )
    assert (result["accepted"], result["unchanged"]) == (1, 2)
    assert export_months(empty_app)["1"][1] == 240


def test_days_between_purchases_count_as_read(empty_app):
    days = ["2024-01-31", "2024-02-10", "2024-02-20", "2024-03-05"]
    empty_app.import_records(
        "readings", build_csv({"1": [f"{day},{day},50,,,purchase" for day in days]})
    )
    months = empty_app.export_table("export", "consumption").select("consumption", "read_days")
    assert months.rows() == [(50, 1), (100, 29), (50, 5)]


def test_import_notes_report_overlaps_and_unmatched_cancellations(empty_app):
    rows = [*BILLS, "2024-02-01,2024-02-28,250", "2024-05-01,2024-05-31,,,,cancellation"]
    rows += [",2024-06-30,5,,A", ",2024-06-30,7,,B"]
    notes = " ".join(empty_app.import_records("readings", build_csv({"1": rows}))["notes"])
    for expected in ("1 row: replace", "1 row: are cancellations", "1 row: add to"):
        assert expected in notes


def test_list_pages_through_rows_of_one_day(empty_app):
    empty_app.import_records(
        "readings", build_csv({"1": [f",2024-02-10,{index},,,purchase" for index in range(5)]})
    )
    amounts = []
    parameters = {"limit": 2}
    while parameters.get("cursor", True):
        page = empty_app.http.get("/v1/readings", params=parameters).json()
        amounts += [item["consumption"] for item in page["items"]]
        parameters["cursor"] = page["next_cursor"]
    assert amounts == [0, 1, 2, 3, 4]
