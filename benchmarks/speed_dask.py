"""Scoring on a Dask cluster on loopback, against scoring on threads."""

import os

import polars as pl
from distributed import LocalCluster
from polars.testing import assert_frame_equal
from speed_scoring import time_scoring
from speed_setup import open_postgres
from speed_table import ResultRow, format_duration

WORKER_COUNT = 2


def measure_cluster_scoring(workspace):
    """Time both executors, and the CPU time that stays on the job's machine."""
    count = workspace.customer_count
    source = workspace.get_trained_installation(count)
    with (
        workspace.open_temporary_installation(source) as meterhound,
        # Postgres then outlives the commands, so its CPU time is not counted with theirs.
        open_postgres(meterhound),
        LocalCluster(
            n_workers=WORKER_COUNT, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
    ):
        scores = []
        for label, scheduler in (
            ("threads", ""),
            (f"{WORKER_COUNT} Dask workers", cluster.scheduler_address),
        ):
            meterhound.environment["METERHOUND_DASK_SCHEDULER"] = scheduler
            start_cpu_seconds = _get_child_cpu_seconds()
            seconds = time_scoring(meterhound, count)
            cpu_seconds = _get_child_cpu_seconds() - start_cpu_seconds
            scores.append(pl.read_parquet((meterhound.directory / "scores.parquet").read_bytes()))
            yield ResultRow(
                f"score {count:,} customers to Parquet on {label}",
                format_duration(seconds),
                summary=f"{format_duration(cpu_seconds)} of the job's CPU, Postgres aside",
            )
        assert_frame_equal(*scores, check_exact=True)


def _get_child_cpu_seconds():
    """Return the CPU time of the child processes that have exited."""
    times = os.times()
    return times.children_user + times.children_system
