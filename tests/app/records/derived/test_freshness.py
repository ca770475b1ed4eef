"""What is read through derived data equals what the source rows give, after any write."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sqlalchemy import delete

from app.records.default_as_of import load_default_as_of
from app.records.derived import store
from app.records.derived.customer_versions import DESCRIPTIVE_COLUMNS, fetch_versions
from app.records.derived.feed_flags import iter_feed_flags
from app.records.derived.inspections import fetch_inspections
from app.records.derived.packed_readings import fetch_rows
from app.records.derived.refresh import refresh_derived_data
from app.records.derived.tables import DERIVED_TABLES
from app.records.readings.partitions import CustomerPartition
from app.records.snapshot import CustomerSnapshot
from tests.app.harness import LAST_DAY

PARTITIONS = [
    CustomerPartition(1024, 6143),
    *(
        CustomerPartition.from_customer_nos(pl.int_range(1, 6000, step, dtype=pl.Int32, eager=True))
        for step in (3, 97)
    ),
]


def read_state(app, connection):
    snapshot = CustomerSnapshot(app.database, connection, "electricity").with_all_records()
    as_of = load_default_as_of(snapshot)
    return [
        pl.DataFrame({"as_of": [as_of]}),
        pl.concat(iter_feed_flags(snapshot, as_of)),
        *(fetch_rows(connection, part, "electricity").decode() for part in PARTITIONS),
        *(fetch_versions(snapshot, part, DESCRIPTIVE_COLUMNS).decode() for part in PARTITIONS),
        *(fetch_inspections(snapshot, part).decode() for part in PARTITIONS),
    ]


def read_source_state(app):
    """Read the state without any derived data, in a transaction that is rolled back."""
    with app.database.engine.connect() as connection:
        for table in DERIVED_TABLES:
            connection.execute(delete(table))
        return read_state(app, connection)


def assert_states_equal(actual, expected):
    for pair in zip(actual, expected, strict=True):
        frames = [frame.select(column.name for column in frame if column.count()) for frame in pair]
        assert_frame_equal(
            *frames, check_row_order=False, check_column_order=False, check_exact=True
        )


@pytest.mark.slow
def test_reads_match_the_source_after_writes_and_undo(trained_app):
    app = trained_app
    assert all(app.count_rows(table.name) for table in DERIVED_TABLES)
    ids = app.export_table("export", "customers")["customer_id"]
    rng = np.random.default_rng(0)

    def import_sample(record, count, **values):
        rows = pl.DataFrame({"customer_id": [*rng.choice(ids, count, replace=False), "new"]})
        rows = rows.with_columns(**{name: pl.lit(value) for name, value in values.items()})
        return app.import_records(record, rows)["import_id"]

    def check_state():
        with app.database.snapshot() as connection:
            assert_states_equal(read_state(app, connection), read_source_state(app))

    before = read_source_state(app)
    with app.database.snapshot() as earlier:
        earlier.exec_driver_sql("SELECT 1")
        import_sample("readings", 20, utility="electricity", period_end=LAST_DAY, consumption=0.0)
        import_sample("customers", 30, tariff="other", contract_status="paused")
        outcome = {"utility": "electricity", "inspected_on": LAST_DAY, "outcome": "ntl"}
        inspection_import_id = import_sample("inspections", 100, **outcome)
        check_state()
        next_month = {"period_end": LAST_DAY + timedelta(31), "consumption": 1 / 3}
        import_id = import_sample("readings", 2000, utility="electricity", **next_month)
        import_sample("customers", 200, note="new attribute")
        refresh_derived_data(app.database, "electricity")
        assert_states_equal(read_state(app, earlier), before)
    app.run_command("statuses", "set", "paused", "inactive")
    check_state()
    app.run_job(app.http.post(f"/v1/imports/{import_id}/undo"))
    app.run_job(app.http.post(f"/v1/imports/{inspection_import_id}/undo"))
    check_state()


def test_default_as_of_moves_with_the_reading_that_reaches_the_threshold(empty_app):
    app = empty_app
    ids = [f"C{number}" for number in range(20)]
    app.import_records(
        "readings", {"customer_id": ids, "period_end": "2024-01-31", "consumption": 5}
    )
    dates = []
    for customer_id in ids[:5]:
        with app.database.snapshot() as connection:
            dates.append(
                load_default_as_of(CustomerSnapshot(app.database, connection, "electricity"))
            )
        reading = {"customer_id": customer_id, "period_end": "2024-02-29", "consumption": 5}
        app.http.post("/v1/readings", json=reading).raise_for_status()
    assert dates == [date(2024, 2, 1)] * 4 + [date(2024, 3, 1)]


def test_snapshot_from_before_an_erasure_stores_nothing(empty_app):
    app = empty_app
    app.import_records("customers", {"customer_id": ["A", "B"]})
    with app.database.snapshot() as connection:
        connection.exec_driver_sql("SELECT 1")
        app.run_command("customer", "erase", "A", yes=True)
        snapshot = CustomerSnapshot(app.database, connection, "electricity")
        store.store_contents(snapshot, "name", "fingerprint", {0: b"A"})
    assert app.count_rows("derived_segments") == 0


def test_only_a_large_import_builds_derived_data(empty_app, monkeypatch):
    monkeypatch.setattr("app.worker.runner.MIN_REFRESH_ROW_COUNT", 150)
    ids = [f"C{number}" for number in range(100)]
    for period_end, expected_count in (("2024-01-31", 0), ("2024-02-29", 2)):
        rows = {"customer_id": ids, "period_end": period_end, "consumption": 5}
        empty_app.import_records("readings", rows)
        assert empty_app.count_rows("packed_segments") == expected_count
    assert empty_app.count_rows("derived_segments WHERE name = 'electricity feed flags'") == 1


def test_large_import_of_inspections_builds_their_copy(empty_app, monkeypatch):
    monkeypatch.setattr("app.worker.runner.MIN_REFRESH_ROW_COUNT", 150)
    for customer_count, expected_count in ((100, 0), (200, 1)):
        ids = [f"C{number}" for number in range(customer_count)]
        rows = {"customer_id": ids, "inspected_on": "2024-01-31", "outcome": "clean"}
        empty_app.import_records("inspections", rows)
        assert empty_app.count_rows("derived_segments WHERE name = 'inspections'") == expected_count
