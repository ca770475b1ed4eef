"""Keys, corrections and segment storage of readings."""

from datetime import date, timedelta
from unittest import mock

import polars as pl
from sqlalchemy import func, select

from app.records.readings import partitions, segment_writes, segments
from app.records.readings.tables import reading_segments

READING = {"customer_id": "007", "period_end": "2024-01-31", "consumption": 10}


def test_reading_utility_defaults_to_electricity(empty_app):
    empty_app.http.post("/v1/readings", json=[READING, READING | {"utility": "gas"}])
    assert empty_app.export_table("export", "readings")["utility"].to_list() == [
        "electricity",
        "gas",
    ]


def test_each_key_column_distinguishes_readings(empty_app):
    other_key_values = {
        "customer_id": "7",
        "utility": "water",
        "meter_id": "M2",
        "register": "night",
        "period_end": "2024-02-29",
    }
    readings = [READING, *(READING | {name: value} for name, value in other_key_values.items())]
    assert empty_app.http.post("/v1/readings", json=readings).json()["accepted"] == 6
    assert empty_app.export_table("export", "readings").height == 6


def test_correction_is_recorded_today_and_keeps_history(empty_app):
    empty_app.http.post("/v1/readings", json=READING)
    assert empty_app.http.post("/v1/readings", json=READING | {"consumption": 12}).json()[
        "replaced"
    ]
    assert empty_app.export_table("export", "readings")["consumption"].to_list() == [12]
    history = empty_app.export_table("export", "readings", history=True)
    known_on = pl.coalesce("recorded_on", "period_end")
    assert history.select("consumption", known_on).rows() == [
        (10, date(2024, 1, 31)),
        (12, date.today()),
    ]


def test_correction_can_be_reverted_on_the_same_day(empty_app):
    for consumption in (10, 12, 10):
        empty_app.http.post("/v1/readings", json=READING | {"consumption": consumption})
    assert empty_app.export_table("export", "readings")["consumption"].to_list() == [10]


def test_late_older_version_does_not_replace_newer_version(empty_app):
    empty_app.http.post("/v1/readings", json=READING | {"recorded_on": "2024-06-01"})
    empty_app.http.post(
        "/v1/readings", json=READING | {"recorded_on": "2024-02-01", "consumption": 1}
    )
    assert empty_app.export_table("export", "readings")["consumption"].to_list() == [10]


def test_export_derives_consumption_from_indexes_and_reimports_unchanged(empty_app):
    empty_app.import_records(
        "readings",
        "customer_id,period_end,index_start,index_end,multiplier\n"
        "1,2024-01-31,,100,\n1,2024-02-29,,130,\n2,2024-01-31,5,7,40\n",
    )
    exported = empty_app.export_table("export", "readings")
    assert exported["consumption"].to_list() == [None, 30, 80]
    assert empty_app.import_records("readings", exported)["unchanged"] == 3


def test_export_keeps_overlapping_bills_and_daily_readings(empty_app):
    empty_app.import_records(
        "readings",
        "customer_id,period_start,period_end,consumption\n"
        "1,2024-01-01,2024-01-01,4\n1,2024-01-02,2024-01-02,-5\n1,2024-01-01,2024-01-31,150\n",
    )
    assert empty_app.export_table("export", "readings")["consumption"].to_list() == [4, -5, 150]


def test_request_may_exceed_the_sql_parameter_limit(empty_app):
    readings = [READING | {"customer_id": str(number)} for number in range(66_000)]
    assert empty_app.http.post("/v1/readings", json=readings).json()["accepted"] == 66_000


def test_small_segments_are_compacted_without_data_loss(empty_app):
    for day in range(20):
        reading = {"period_end": str(date(2024, 1, 1) + timedelta(day)), "consumption": day}
        empty_app.http.post("/v1/readings", json=READING | reading | {f"custom_{day % 3}": day})
    with empty_app.database.snapshot() as snapshot:
        segment_count = snapshot.scalar(select(func.count()).select_from(reading_segments))
    assert segment_count <= segment_writes.MAX_SMALL_SEGMENT_COUNT
    assert empty_app.export_table("export", "readings")["consumption"].to_list() == list(range(20))


def test_compaction_is_batched_and_leaves_a_much_larger_segment(empty_app, monkeypatch):
    monkeypatch.setattr(segment_writes, "RANGE_SIZE", 64)
    monkeypatch.setattr(segment_writes, "PARTITION_ROW_COUNT", 2)
    merge_segments = mock.Mock(wraps=segment_writes._merge_segments)
    monkeypatch.setattr(segment_writes, "_merge_segments", merge_segments)
    deliveries = [range(1, 128), *[[1, 64]] * segment_writes.MAX_SMALL_SEGMENT_COUNT]
    with empty_app.database.transaction() as connection:
        for import_id, customer_nos in enumerate(deliveries):
            rows = [(customer_no, date(2024, 1, 1), import_id) for customer_no in customer_nos]
            frame = pl.DataFrame(rows, segments.BASE_SCHEMA, orient="row")
            segment_writes.append_readings(connection, "electricity", frame)
        query = select(reading_segments.c.readings).order_by("range_no", "id")
        assert connection.scalars(query).all() == [63, 6, 64, 6]
    assert merge_segments.call_count == 2


def test_unknown_segment_format_version_is_rejected(empty_app):
    empty_app.http.post("/v1/readings", json=READING).raise_for_status()
    with empty_app.database.transaction() as connection:
        connection.execute(reading_segments.update().values(format_version=99))
    response = empty_app.http.get("/v1/readings")
    assert response.status_code == 409
    assert "format_version 99" in response.json()["detail"]


def test_partition_is_split_by_its_number_of_ranges():
    customer_nos = pl.Series([1, 2, 5000, 9000, 9001, 70_000, 80_000], dtype=pl.Int32)
    parts = partitions.CustomerPartition.from_customer_nos(customer_nos).split(2)
    expected = [[1, 2, 5000], [9000, 9001, 70_000], [80_000]]
    assert [part.customer_nos.to_list() for part in parts] == expected
