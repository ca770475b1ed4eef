"""Results depend only on the facts, not on how they are delivered."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.app.cycle.deliveries import MONTH_COUNT, History, get_month_start
from tests.app.harness import AppHarness

# Point-in-time scores are as of the start of this month, and taken after the delivery before it.
CHECKPOINT_MONTH = 12


@pytest.fixture(scope="module", params=[(1, True), (2, False)], ids=["dated", "undated"])
def history(request):
    return History(*request.param)


@pytest.fixture(scope="module")
def delivered_app(history, create_database, trained_database, tmp_path_factory):
    """A harness with every delivery imported, and its scores at `CHECKPOINT_MONTH`."""
    with create_database(template=trained_database) as database:
        harness = AppHarness(database, tmp_path_factory.mktemp("messy"))
        for month in range(MONTH_COUNT):
            if month == CHECKPOINT_MONTH:
                checkpoint_scores = score_at_checkpoint(harness)
            load_delivery(harness, history, month)
        yield harness, checkpoint_scores


def load_delivery(harness, history, month):
    results = [
        harness.import_records(record, rows, **options)
        for record, options, rows in history.list_files(month)
    ]
    assert [result["rejects"] for result in results if result["rejected"]] == []
    return results


def score_at_checkpoint(harness):
    return harness.export_table("score", as_of=get_month_start(CHECKPOINT_MONTH))


def export_results(harness):
    tables = harness.export_table("export", "consumption"), harness.export_table("score")
    return [table.sort(pl.selectors.string(), pl.selectors.date()) for table in tables]


def test_monthly_deliveries_equal_one_bulk_import(history, delivered_app, trained_app):
    for record, rows in history.truth.items():
        trained_app.import_records(record, rows)
    for actual, expected in zip(
        export_results(delivered_app[0]), export_results(trained_app), strict=True
    ):
        assert actual["customer_id"].str.starts_with("N").sum() >= 120
        assert_frame_equal(actual, expected, rel_tol=1e-9)


def test_repeated_deliveries_are_idempotent(history, delivered_app):
    harness, _ = delivered_app
    for month in (17, 0, 13, 3, 15):
        for result in load_delivery(harness, history, month):
            assert (result["accepted"], result["replaced"]) == (0, 0)


def test_point_in_time_scores_ignore_later_deliveries(delivered_app):
    harness, checkpoint_scores = delivered_app
    assert_frame_equal(score_at_checkpoint(harness), checkpoint_scores, check_exact=True)
