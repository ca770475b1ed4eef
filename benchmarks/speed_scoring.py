"""The speed of scoring and of campaigns, against the peer, a baseline and bare inference."""

from statistics import median

import numpy as np
import pandas as pd
import peer
import polars as pl
from baseline import LOSS_TYPES, TREE_COUNT, fit_model
from interfaces import measure_resources
from speed_imports import BASELINE_LABEL, open_baseline_pipeline
from speed_setup import (
    ENERGIZADOS,
    LAST_MONTH,
    MONTH_COUNT,
    clear_stored_scores,
    count_rows,
    import_rows,
    train_on_sample,
)
from speed_table import (
    build_memory_row,
    build_slowdown_row,
    build_speedup_row,
    build_time_limit_row,
    check_count,
    time_call,
)

LEAD_COUNT = 1_000
INFERENCE_FEATURE_COUNT = 100
# The baselines' models are only timed, so their accuracy does not matter.
TRAINING_ROW_COUNT = 5_000
# The ratio of two timings that still counts as equal.
TOLERANCE_RATIO = 1.1
FLOOR_LABEL = (
    f"floor, 3 CatBoost models of {TREE_COUNT} trees on {INFERENCE_FEATURE_COUNT} ready features"
)


def measure_tiled_scoring(workspace):
    """Time the scoring of 2 million tiled Energizados customers, against the peer."""
    count = workspace.scale_count(2_000_000)
    inspections_path = workspace.get_energizados_file()

    def write_files(directory):
        rows = pl.read_parquet(inspections_path).drop("target")
        rows[np.arange(count) % rows.height].with_columns(
            index=pl.int_range(count) + rows["index"].max() + 1,
            fecha_inspeccion=pl.lit(LAST_MONTH).cast(rows["fecha_inspeccion"].dtype),
        ).write_parquet(directory / "tiled.parquet")

    path = workspace.get_or_build("tiled-file", write_files) / "tiled.parquet"

    def populate(meterhound):
        if not meterhound.run_command("models", "list"):
            meterhound.train_model()
        meterhound.import_file(
            "all", path, ENERGIZADOS.read_mapping().partition("[inspections]")[0]
        )

    meterhound = workspace.get_or_build_installation(
        "tiled", populate, workspace.get_energizados_installation
    )
    meterhound_seconds = time_scoring(meterhound, count + count_rows(inspections_path))
    with peer.open_peer() as peer_client:
        peer_client.train_model(inspections_path, peer.configure_fastest)
        scores, baseline_seconds = peer_client.score_customers(path, sort_by_probability=False)
    check_count("The peer's scores", scores.height, count)
    workload = (
        f"score {count:,} tiled Energizados customers to Parquet "
        f"(Meterhound also scores the {count_rows(inspections_path):,} that it learnt from)"
    )
    yield build_speedup_row(
        workload, meterhound_seconds, "the peer at its fastest", baseline_seconds, 2
    )
    peer_label = "the peer with its consumption features, from 1 and 10 customers in 100"
    yield build_speedup_row(
        workload,
        meterhound_seconds,
        peer_label,
        _time_peer_with_features(inspections_path, path),
        2,
    )


def _time_peer_with_features(inspections_path, path):
    """Extrapolate linearly from two samples, so that the peer's startup counts once."""
    with peer.open_peer() as peer_client:
        peer_client.train_model(inspections_path, peer.configure_tuned)
        seconds = []
        for step in (100, 10):
            sample_path = peer_client.project / "sample.parquet"
            pl.scan_parquet(path).gather_every(step).sink_parquet(sample_path)
            seconds.append(peer_client.score_customers(sample_path, sort_by_probability=False)[1])
    return seconds[0] + (seconds[1] - seconds[0]) * 99 / 9


def measure_campaign(workspace):
    """Time a campaign against the baseline pipeline, and against bare model inference."""
    meterhound_seconds = _measure_campaign_usage(workspace, workspace.customer_count)["seconds"]
    workload = (
        f"{workspace.customer_count:,} customers, {MONTH_COUNT} months: "
        f"database to {LEAD_COUNT:,} explained leads"
    )
    for method, baseline_seconds in _time_baseline_campaigns(workspace).items():
        yield build_speedup_row(
            workload,
            meterhound_seconds,
            f"{BASELINE_LABEL} but for the reasons, reading with {method}",
            baseline_seconds,
            10,
        )
    yield build_slowdown_row(
        workload, meterhound_seconds, FLOOR_LABEL, time_inference(workspace.customer_count), 6
    )


def measure_ten_million(workspace):
    """Check that a campaign's time scales linearly to 10 million customers."""
    customers = 10 * workspace.customer_count
    small = _measure_campaign_usage(workspace, workspace.customer_count)
    large = _measure_campaign_usage(workspace, customers)
    workload = f"{customers:,} customers: database to {LEAD_COUNT:,} explained leads"
    baseline_label = f"10 times the time of {workspace.customer_count:,}"
    yield build_time_limit_row(workload, large["seconds"], 60)
    yield build_slowdown_row(
        workload, large["seconds"], baseline_label, 10 * small["seconds"], TOLERANCE_RATIO
    )
    yield build_memory_row(workload, large["peak_gb"], 2)


def measure_fragmented_scoring(workspace):
    """Time scoring after monthly imports, against scoring after one import."""
    customers = workspace.scale_count(100_000)
    files = workspace.get_simulated_files(customers)

    def populate(meterhound):
        readings = pl.read_parquet(files / "readings.parquet").sort("period_end")
        for month in readings.partition_by("period_end"):
            import_rows(meterhound, "readings", month)
        train_on_sample(meterhound, files)

    fragmented = workspace.get_or_build_installation(
        "fragments", populate, lambda: workspace.get_customers_installation(customers)
    )
    unfragmented = workspace.get_trained_installation(customers)
    timings = [
        (time_scoring(fragmented, customers), time_scoring(unfragmented, customers))
        for _ in range(3)
    ]
    meterhound_seconds, baseline_seconds = map(median, zip(*timings, strict=True))
    workload = f"score {customers:,} customers after {MONTH_COUNT} monthly imports, median of 3"
    yield build_slowdown_row(
        workload, meterhound_seconds, "after one import", baseline_seconds, TOLERANCE_RATIO
    )


def time_scoring(meterhound, customers):
    """Time the scoring of all customers to `scores.parquet`, with no stored scores."""
    clear_stored_scores(meterhound)
    out = meterhound.directory / "scores.parquet"
    seconds, _ = time_call(meterhound.run_command, "score", out=out)
    check_count("Scores", count_rows(out), customers)
    return seconds


def _measure_campaign_usage(workspace, customers):
    if customers not in workspace.campaign_usage:
        meterhound = workspace.get_trained_installation(customers)
        clear_stored_scores(meterhound)
        with measure_resources() as usage:
            report = meterhound.create_campaign(LEAD_COUNT)
        check_count(
            "Explained leads", sum(bool(lead["reasons"]) for lead in report["leads"]), LEAD_COUNT
        )
        workspace.campaign_usage[customers] = usage
    return workspace.campaign_usage[customers]


def _time_baseline_campaigns(workspace):
    files = workspace.get_baseline_files()
    with open_baseline_pipeline(workspace) as baseline:
        baseline.load_readings(files / "readings.parquet")
        for name in ("customers", "inspections"):
            baseline.load_table(name, files / f"{name}.parquet")
        baseline.execute("VACUUM ANALYZE")
        sample = baseline.build_features(baseline.read_copy).head(TRAINING_ROW_COUNT)
        truth = pd.read_parquet(files / "truth.parquet").query("utility == 'electricity'")
        types = truth.set_index("customer_id")["ntl_type"].reindex(sample.index)
        # A small sample may lack a type, so its first customer is given them all.
        is_first = np.arange(len(sample)) == 0
        models = [
            fit_model(sample, ((types == name) | is_first).astype(int)) for name in LOSS_TYPES
        ]
        seconds = {}
        for method, read in (("`read_sql`", baseline.read_sql), ("COPY", baseline.read_copy)):
            ranking_seconds, (features, scores) = time_call(baseline.rank_customers, models, read)
            explanation_seconds, _ = time_call(
                baseline.explain_leads, models, features, scores.head(LEAD_COUNT)
            )
            seconds[method] = (
                ranking_seconds * workspace.customer_count / count_rows(files / "customers.parquet")
                + explanation_seconds
            )
        return seconds


def time_inference(customers):
    """Time prediction alone: the best of two runs, on a column-major matrix."""
    matrix = np.random.default_rng(0).random((INFERENCE_FEATURE_COUNT, customers), np.float32).T
    sample = matrix[:TRAINING_ROW_COUNT]
    models = [
        fit_model(sample, (sample[:, offset::3].mean(axis=1) > 0.5).astype(int))
        for offset in range(3)
    ]

    def predict():
        return [model.predict(matrix, prediction_type="RawFormulaVal") for model in models]

    return min(time_call(predict)[0] for _ in range(2))
