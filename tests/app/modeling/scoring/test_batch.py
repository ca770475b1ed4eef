"""Tests of sampling, the feature cache and Dask, with limits lowered for a small dataset."""

import subprocess
import sys
from contextlib import ExitStack

import distributed
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from app.db.cache import VersionedCache
from app.modeling.features import population_stats
from app.modeling.scoring import executors, feature_cache, scorer
from app.records.readings import partitions

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


def clear_score_caches(harness):
    with harness.database.transaction() as connection:
        connection.exec_driver_sql(
            "TRUNCATE score_runs, summaries, population_snapshots, campaigns CASCADE"
        )
    harness.database.cache = VersionedCache()


def test_customer_sample_is_evenly_spaced_ranges(trained_app):
    with trained_app.database.snapshot() as snapshot:
        assert partitions.sample_customers(snapshot, "electricity", 6 * 1024) is None
        customer_nos = partitions.sample_customers(snapshot, "electricity", 3 * 1024)
    assert (customer_nos // 1024).rle().struct.unnest().rows() == [(1024, 0), (1024, 2), (1024, 4)]


def test_sampled_peers_give_similar_scores_that_match_single_scoring(trained_app, monkeypatch):
    expected = trained_app.export_table("score")["score"]
    clear_score_caches(trained_app)
    monkeypatch.setattr(population_stats, "MAX_PEER_SAMPLE_SIZE", 3 * 1024)
    sampled = trained_app.export_table("score")
    assert 0.95 < pl.select(pl.corr(expected, sampled["score"])).item() < 1
    unsampled_row = sampled.row(1500, named=True)
    single_score = trained_app.http.get(
        f"/v1/customers/{unsampled_row['customer_id']}/score"
    ).json()
    assert single_score["score"] == unsampled_row["score"]


def test_cached_features_give_same_leads_as_rebuilt_features(trained_app, monkeypatch):
    built_row_counts = []
    build = scorer.iter_entity_features

    def count_built_rows(snapshot, entities, columns):
        built_row_counts.append(entities.height)
        return build(snapshot, entities, columns)

    monkeypatch.setattr(scorer, "iter_entity_features", count_built_rows)
    cached_leads = trained_app.run_command("campaign", "create", size=20)["leads"]
    cached_build_count = sum(built_row_counts)
    clear_score_caches(trained_app)
    monkeypatch.setattr(feature_cache, "MAX_TOP_ROW_COUNT", 1)
    monkeypatch.setattr(feature_cache, "MAX_BOTTOM_ROW_COUNT", 1)
    rebuilt_leads = trained_app.run_command("campaign", "create", size=20)["leads"]
    assert sum(built_row_counts) - cached_build_count >= cached_build_count + 19
    fields = ("customer_id", "score", "reasons", "oracle")
    assert [[lead[name] for name in fields] for lead in rebuilt_leads] == [
        [lead[name] for name in fields] for lead in cached_leads
    ]


@pytest.fixture
def cluster(monkeypatch, tmp_path):
    """The processes of two Dask workers."""
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with ExitStack() as stack:
        scheduler = stack.enter_context(
            distributed.LocalCluster(n_workers=0, scheduler_kwargs=loopback, **loopback)
        )
        command = [
            *(sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address),
            *("--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"),
            f"--local-directory={tmp_path}",
        ]
        workers = [stack.enter_context(subprocess.Popen(command)) for _ in range(2)]
        for worker in workers:
            stack.callback(worker.kill)
        scheduler.wait_for_workers(2, timeout=60)
        monkeypatch.setenv("METERHOUND_DASK_SCHEDULER", scheduler.scheduler_address)
        yield workers


@pytest.mark.slow
def test_dask_scores_are_identical_after_worker_is_killed(trained_app, request, monkeypatch):
    monkeypatch.setattr(partitions, "PARTITION_RANGE_COUNT", 1)
    local = trained_app.export_table("score")
    clear_score_caches(trained_app)
    workers = request.getfixturevalue("cluster")
    iter_future_results = executors.iter_future_results

    def kill_worker_after_first_result(futures, max_pending):
        results = iter_future_results(futures, max_pending)
        yield next(results)
        workers[0].kill()
        yield from results

    monkeypatch.setattr(executors, "iter_future_results", kill_worker_after_first_result)
    assert_frame_equal(trained_app.export_table("score"), local, check_exact=True)
    assert workers[0].wait(10) == -9
