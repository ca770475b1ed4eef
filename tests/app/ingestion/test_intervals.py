"""Aggregation of interval data into daily readings."""

from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

ZONE = "Europe/Madrid"
AUTUMN, SPRING = date(2024, 10, 27), date(2024, 3, 31)


def build_intervals(first_day, day_count=3, minutes=15):
    """Build intervals of 1 kW, with no consumption from 12:00 to 13:00 local time."""
    start = datetime.combine(first_day, datetime.min.time())
    starts = pl.datetime_range(
        start,
        start + timedelta(day_count),
        f"{minutes}m",
        closed="left",
        time_zone=ZONE,
        eager=True,
    )
    return pl.DataFrame({"start": starts}).with_columns(
        customer_id=pl.lit("1"),
        end=pl.col("start") + timedelta(minutes=minutes),
        consumption=(pl.col("start").dt.hour() != 12) * minutes / 60,
    )


def build_timestamp_formatter(column, timestamp_format):
    return lambda rows: rows.select(
        "customer_id",
        "consumption",
        pl.col(column).dt.to_string(timestamp_format).alias(f"period_{column}"),
    )


def select_with_date(rows, **extra_columns):
    return rows.select(
        "customer_id", "consumption", period_end=pl.col("start").dt.date(), **extra_columns
    )


TIME_LAYOUTS = {
    "starts with offsets": build_timestamp_formatter("start", "%FT%T%:z"),
    "ends with offsets": build_timestamp_formatter("end", "%FT%T%:z"),
    "starts on the wall clock": build_timestamp_formatter("start", "%d/%m/%Y %R"),
    "ends on the wall clock": build_timestamp_formatter("end", "%F %T"),
    "am and pm": build_timestamp_formatter("start", "%m/%d/%Y %I:%M %p"),
    "starts named period_end": lambda rows: build_timestamp_formatter("start", "%F %R")(
        rows
    ).rename({"period_start": "period_end"}),
    "a column for the time": lambda rows: select_with_date(
        rows, time=pl.col("start").dt.to_string("%R")
    ),
    "numbered": lambda rows: select_with_date(
        rows, interval=pl.int_range(1, pl.len() + 1).over(pl.col("start").dt.date())
    ),
}


def export_days(empty_app, *columns):
    return empty_app.export_table("export", "readings").select("period_end", *columns).rows()


@pytest.mark.parametrize("layout", TIME_LAYOUTS)
@pytest.mark.parametrize(
    ("change_day", "hours", "minutes"), [(AUTUMN, 25, 15), (AUTUMN, 25, 60), (SPRING, 23, 30)]
)
def test_daily_energy_is_preserved_across_clock_change(
    empty_app, layout, change_day, hours, minutes
):
    rows = TIME_LAYOUTS[layout](build_intervals(change_day - timedelta(1), minutes=minutes))
    assert empty_app.import_records("readings", rows.write_csv())["rejected"] == 0
    assert export_days(empty_app, "consumption", "peak_kw", "zero_intervals") == [
        (change_day + timedelta(offset), day_hours - 1, 1, 60 // minutes)
        for offset, day_hours in ((-1, 24), (0, hours), (1, 24))
    ]
    assert export_days(empty_app, "night_share")[0][1] == pytest.approx(6 / 23, abs=1e-6)


def test_utc_power_is_converted_to_local_daily_energy(empty_app):
    rows = build_intervals(AUTUMN, 1).select(
        "customer_id",
        period_start=pl.col("start").dt.convert_time_zone("UTC"),
        consumption=pl.col("consumption") * 4,
    )
    empty_app.import_records(
        "readings", rows, mapping=empty_app.write_mapping(f'time_zone = "{ZONE}"\nunit = "kW"')
    )
    assert export_days(empty_app, "consumption") == [(AUTUMN, 24)]


def test_duplicated_file_content_counts_once(empty_app):
    rows = TIME_LAYOUTS["starts on the wall clock"](build_intervals(AUTUMN, 1))
    empty_app.import_records("readings", pl.concat([rows, rows]))
    assert export_days(empty_app, "consumption") == [(AUTUMN, 24)]


def test_conflicting_values_for_one_timestamp_are_rejected(empty_app):
    rows = TIME_LAYOUTS["starts on the wall clock"](build_intervals(date(2024, 6, 20), 1))
    result = empty_app.import_records(
        "readings", pl.concat([rows, rows[10].with_columns(consumption=9.0)])
    )
    assert [reject["row"] for reject in result["rejects"]] == [11, 97]


@pytest.mark.parametrize("order", [(0, 1, 0, 1), (1, 0, 2, 0)])
def test_partial_days_merge_in_any_order(empty_app, order):
    rows = TIME_LAYOUTS["starts with offsets"](build_intervals(date(2024, 6, 1), 2))
    files = [rows[:120], rows[120:], rows]
    results = [empty_app.import_records("readings", files[file_index]) for file_index in order]
    assert export_days(empty_app, "consumption", "intervals", "hours") == [
        (date(2024, 6, index), 23, 96, "00:00-24:00") for index in (1, 2)
    ]
    assert results[-1]["accepted"] + results[-1]["replaced"] == 0
    assert empty_app.export_table("export", "readings")["recorded_on"].max() <= date(2024, 6, 2)


def test_negative_intervals_become_exported_energy(empty_app):
    rows = build_intervals(date(2024, 6, 1), 1, 60).with_columns(
        pl.col("consumption").replace(0, -3)
    )
    empty_app.import_records("readings", TIME_LAYOUTS["starts with offsets"](rows))
    assert export_days(empty_app, "consumption", "exported") == [(date(2024, 6, 1), 23, 3)]


def test_hourly_indexes_are_aggregated(empty_app):
    start = datetime(2024, 6, 1, tzinfo=UTC)
    rows = [
        {
            "customer_id": "1",
            "period_end": start + timedelta(hours=index),
            "index_end": 100 + 2 * index,
        }
        for index in range(49)
    ]
    empty_app.import_records("readings", rows)
    assert export_days(empty_app, "consumption", "peak_kw")[1:] == [
        (date(2024, 6, index), 48, 2) for index in (1, 2)
    ]


def test_bills_with_time_of_day_are_not_intervals(empty_app):
    empty_app.import_records(
        "readings",
        (
            "customer_id,period_end,consumption,time\n"
            "1,2024-01-31 00:00,5,09:30\n"
            "1,2024-02-29 14:10,6,10:15"
        ),
    )
    assert export_days(empty_app, "consumption", "time") == [
        (date(2024, 1, 31), 5, "09:30"),
        (date(2024, 2, 29), 6, "10:15"),
    ]
