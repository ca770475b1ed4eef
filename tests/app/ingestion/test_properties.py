"""Property-based tests: the stored readings do not depend on how the input is arranged."""

from datetime import date, datetime, timedelta

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from app.ingestion import spool
from tests.app.harness import AppHarness

FEW_EXAMPLES = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=5,
    suppress_health_check=list(HealthCheck),
)
AMOUNTS = st.integers(-500, 50_000).map(lambda number: number / 10)
KEYS = st.tuples(st.sampled_from("abcdefgh"), st.dates(date(2023, 1, 1), date(2023, 1, 20)))


@pytest.fixture
def round_trip(create_database, migrated_database, tmp_path, monkeypatch):
    """Return a function that imports files into a new database and exports its readings."""
    # Tiny partitions and batches exercise the spool.
    monkeypatch.setattr(spool, "PARTITION_ROW_COUNT", 16)
    monkeypatch.setattr("app.ingestion.readers.parquet_reader.ROW_BATCH_SIZE", 16)

    def import_and_export(*files, **options):
        with create_database(template=migrated_database) as database:
            harness = AppHarness(database, tmp_path)
            for rows in files:
                result = harness.import_records("readings", rows, **options)
                assert result["rejected"] == 0
            return harness.export_table("export", "readings").sort("customer_id", "period_end")

    return import_and_export


@FEW_EXAMPLES
@given(st.dictionaries(KEYS, AMOUNTS, min_size=20, max_size=60), st.randoms(use_true_random=True))
@pytest.mark.slow
def test_import_is_invariant_to_overlap_repetition_and_order(round_trip, amounts, random):
    rows = [
        {"customer_id": customer_id, "period_end": day, "consumption": amount}
        for (customer_id, day), amount in amounts.items()
    ]
    parts = [random.sample(rows, 10), random.sample(rows, len(rows)), random.choices(rows, k=10)]
    random.shuffle(parts)
    stored = round_trip(*parts)
    assert_frame_equal(stored, round_trip(rows))
    assert {
        (customer_id, day): amount
        for customer_id, day, amount in stored.select(
            "customer_id", "period_end", "consumption"
        ).rows()
    } == amounts


@FEW_EXAMPLES
@given(st.dictionaries(KEYS, AMOUNTS, min_size=5, max_size=60))
@pytest.mark.slow
def test_wide_table_equals_long_table(round_trip, amounts):
    long_table = pl.DataFrame(
        [(*key, amount) for key, amount in amounts.items()],
        ["customer_id", "period_end", "consumption"],
        orient="row",
    )
    wide_table = long_table.pivot("period_end", index="customer_id")
    assert_frame_equal(
        round_trip(wide_table.write_csv()).select(long_table.columns),
        round_trip(long_table).select(long_table.columns),
    )


@FEW_EXAMPLES
@given(
    st.lists(AMOUNTS.map(abs), min_size=30, max_size=150),
    st.sampled_from([15, 30, 60]),
    st.integers(0, 23),
    st.integers(10, 20),
)
def test_interval_energy_is_invariant_to_file_split(
    round_trip, amounts, minutes, hour, split_index
):
    start = datetime.fromisoformat("2023-06-01") + timedelta(hours=hour)
    rows = [
        {
            "customer_id": "1",
            "period_start": start + number * timedelta(minutes=minutes),
            "consumption": amount,
        }
        for number, amount in enumerate(amounts)
    ]
    for files in ([rows], [rows[split_index:], rows[:split_index]]):
        assert round_trip(*files)["consumption"].sum() == pytest.approx(sum(amounts))
