"""The latency of requests to a warm server, and of `--help`."""

import json
import random
import subprocess
import time
import uuid
from datetime import date
from itertools import batched
from statistics import median

import numpy as np
import polars as pl
from interfaces import METERHOUND_EXECUTABLE, start_server
from load_generator import generate_load
from speed_imports import get_next_month_files
from speed_scoring import FLOOR_LABEL, LEAD_COUNT, time_inference
from speed_setup import import_rows
from speed_table import (
    ResultRow,
    build_slowdown_row,
    build_time_limit_row,
    check_count,
    format_duration,
    time_call,
)

REPEAT_COUNT = 5
CORRECTION_COUNT = 1_000
SCORE_REQUEST_COUNT = 300
MAX_SCORE_SECONDS = 0.010
WARM_UP_REQUEST_COUNT = 20
CLIENT_COUNT = 32
LOAD_SECONDS = 10
SCORE_FIELDS = ("score", "probability", "score_mt", "score_bm", "score_fb", "expected_recovery")
RECORDS = ("customers", "readings", "inspections")


def measure_help(workspace):
    """Time `meterhound --help`."""
    command = [METERHOUND_EXECUTABLE, "--help"]
    runs = [
        time_call(subprocess.run, command, capture_output=True, check=True)
        for _ in range(REPEAT_COUNT)
    ]
    yield build_time_limit_row(
        f"`meterhound --help`, median of {REPEAT_COUNT}", median(run[0] for run in runs), 0.3
    )


def measure_repeated_campaign(workspace):
    """Time campaigns that reuse stored scores."""
    size = min(LEAD_COUNT, workspace.customer_count // (2 * REPEAT_COUNT))
    with (
        workspace.open_temporary_installation(
            workspace.get_trained_installation(workspace.customer_count)
        ) as copy,
        start_server(copy) as api,
    ):
        _, *runs = (
            time_call(api.run_job, "/v1/campaigns", json={"size": size})
            for _ in range(1 + REPEAT_COUNT)
        )
        report = _get_response(api, f"campaigns/{runs[-1][1]['campaign_id']}/report").json()
    check_count("Leads", len(report["leads"]), size)
    seconds = [run[0] for run in runs]
    workload = (
        f"HTTP: another {size:,} leads from {workspace.customer_count:,} stored scores, "
        f"median of {REPEAT_COUNT}"
    )
    yield build_time_limit_row(
        workload, median(seconds), 1, f"slowest {format_duration(max(seconds))}"
    )


def measure_campaign_after_corrections(workspace):
    """Time campaigns that each follow corrected bills and outcomes of random customers."""
    size = min(LEAD_COUNT, workspace.customer_count // (2 * REPEAT_COUNT))
    write_count = workspace.scale_count(CORRECTION_COUNT, minimum=10)
    batches = sample_bills(workspace, 2 * REPEAT_COUNT * write_count).iter_slices(write_count)
    seconds = []
    with (
        workspace.open_temporary_installation(
            workspace.get_trained_installation(workspace.customer_count)
        ) as copy,
        start_server(copy) as api,
    ):
        api.run_job("/v1/campaigns", json={"size": size})
        for bills, inspected in batched(batches, 2, strict=True):
            outcomes = inspected.select(
                "customer_id", "utility", inspected_on=date.today(), outcome=pl.lit("clean")
            )
            check_count("Corrections", import_rows(api, "readings", bills)["replaced"], write_count)
            check_count(
                "Outcomes", import_rows(api, "inspections", outcomes)["accepted"], write_count
            )
            elapsed_seconds, result = time_call(api.run_job, "/v1/campaigns", json={"size": size})
            check_count("Leads", result["size"], size)
            seconds.append(elapsed_seconds)
    workload = (
        f"HTTP: {size:,} leads from {workspace.customer_count:,} customers after {write_count:,} "
        f"corrections and {write_count:,} outcomes, median of {REPEAT_COUNT}"
    )
    floor_seconds = time_inference(workspace.customer_count)
    yield build_slowdown_row(workload, median(seconds), FLOOR_LABEL, floor_seconds, 2)


def measure_single_score(workspace):
    """Time one customer's score, and check that it equals the batch score."""
    bills = sample_bills(workspace, WARM_UP_REQUEST_COUNT + SCORE_REQUEST_COUNT)
    with (
        workspace.open_temporary_installation(
            workspace.get_trained_installation(workspace.customer_count)
        ) as copy,
        start_server(copy) as api,
    ):
        run = api.run_job("/v1/scores")
        batch = pl.read_parquet(
            _get_response(api, f"scores/{run['run_id']}?format=parquet").content
        )
        seconds = []
        matches = []
        for expected in batch.sample(
            WARM_UP_REQUEST_COUNT + SCORE_REQUEST_COUNT, seed=0, shuffle=True
        ).iter_rows(named=True):
            elapsed_seconds, response = time_call(
                _get_response, api, f"customers/{expected['customer_id']}/score"
            )
            seconds.append(elapsed_seconds)
            matches.append(all(response.json()[name] == expected[name] for name in SCORE_FIELDS))
        seconds_after_write = []
        for bill in json.loads(bills.write_json()):
            api.client.post("/v1/readings", json=[bill]).raise_for_status()
            path = f"customers/{bill['customer_id']}/score"
            seconds_after_write.append(time_call(_get_response, api, path)[0])
    median_seconds = median(seconds[WARM_UP_REQUEST_COUNT:])
    match_count = sum(matches[WARM_UP_REQUEST_COUNT:])
    yield ResultRow(
        f"HTTP: one customer's score with reasons, median of {SCORE_REQUEST_COUNT} "
        f"among {workspace.customer_count:,}",
        format_duration(median_seconds),
        "the batch's scores",
        f"{match_count} of {SCORE_REQUEST_COUNT} the same",
        f"≤ {1000 * MAX_SCORE_SECONDS:g} ms, all the same",
        median_seconds <= MAX_SCORE_SECONDS and all(matches),
    )
    yield build_time_limit_row(
        "HTTP: the same, just after a correction of that customer's bill",
        median(seconds_after_write[WARM_UP_REQUEST_COUNT:]),
        MAX_SCORE_SECONDS,
    )


def measure_outcome_posting(workspace):
    """Measure the throughput of posting outcomes, on an idle server and during training."""
    customers = pl.read_parquet(
        workspace.get_simulated_files(workspace.customer_count) / "customers.parquet"
    )
    bodies = _generate_inspections(customers["customer_id"])
    seconds = max(2, LOAD_SECONDS * min(workspace.scale, 1))
    workload = f"HTTP: post outcomes, {CLIENT_COUNT} clients for {seconds:g} s"
    with (
        workspace.open_temporary_installation(
            workspace.get_trained_installation(workspace.customer_count)
        ) as copy,
        start_server(copy) as api,
    ):
        _get_response(api, "inspections")
        generate_load(1, api.client, "/v1/inspections", bodies, CLIENT_COUNT)
        idle_load = generate_load(seconds, api.client, "/v1/inspections", bodies, CLIENT_COUNT)
        yield ResultRow(
            workload,
            f"{idle_load.rate:,.0f}/s",
            summary=f"{idle_load.error_count} errors, "
            f"99th percentile {format_duration(_compute_p99_latency(idle_load))}",
            target="≥ 500/s, no errors",
            met=idle_load.rate >= 500 and not idle_load.error_count,
        )
        job = api.client.post("/v1/models", json={"activate": False}).raise_for_status().json()
        while job["status"] in ("queued", "running") and not job["progress"]:
            time.sleep(0.2)
            job = _get_response(api, f"jobs/{job['id']}").json()
        training_load = generate_load(seconds, api.client, "/v1/inspections", bodies, CLIENT_COUNT)
        final_job = _get_response(api, f"jobs/{job['id']}").json()
        if final_job["status"] != "running":
            raise RuntimeError(f"Training did not last as long as the load: {final_job['status']}.")
        api.client.post(f"/v1/jobs/{job['id']}/cancel").raise_for_status()
    steps = " to ".join(dict.fromkeys(f"“{state['step']}”" for state in (job, final_job)))
    yield ResultRow(
        f"{workload}, while training (at {steps}): 99th percentile",
        format_duration(_compute_p99_latency(training_load)),
        summary=f"{training_load.rate:,.0f}/s, {training_load.error_count} errors",
        target="≤ 250 ms, no errors",
        met=_compute_p99_latency(training_load) <= 0.25 and not training_load.error_count,
    )


def measure_other_operations(workspace):
    """Time lists, reports, exports and an undo, which have no targets."""
    size = f"{workspace.customer_count:,} customers"
    with workspace.open_temporary_installation(
        workspace.get_trained_installation(workspace.customer_count)
    ) as meterhound:
        with start_server(meterhound) as api:
            campaign_id = api.run_job("/v1/campaigns", json={"size": LEAD_COUNT})["campaign_id"]
            reports = (
                f"campaigns/{campaign_id}/report?format={file_format}"
                for file_format in ("json", "csv", "parquet", "xlsx")
            )
            loss = _get_response(api, "inspections?outcome=ntl&limit=1").json()["items"][0]
            for path in (
                *(*RECORDS, "campaigns", "imports", "jobs", "models", *reports),
                *(f"inspections/{loss['id']}/{name}" for name in ("back-bill", "dossier")),
                *("cases", "results", "results?include_outside=true"),
            ):
                seconds = [time_call(_get_response, api, path)[0] for _ in range(3)]
                yield ResultRow(
                    f"HTTP: `GET /v1/{path}`, {size}, median of 3",
                    format_duration(median(seconds)),
                    summary=f"the first: {format_duration(seconds[0])}",
                )
        for record in (*RECORDS, "shap"):
            out = meterhound.directory / "export.parquet"
            elapsed_seconds, result = time_call(meterhound.run_command, "export", record, out=out)
            yield ResultRow(
                f"export {result['rows']:,} {record} to Parquet", format_duration(elapsed_seconds)
            )
        for command in ("health", "data report"):
            elapsed_seconds, _ = time_call(meterhound.run_command, *command.split())
            yield ResultRow(f"`meterhound {command}`, {size}", format_duration(elapsed_seconds))
        month = meterhound.import_file("readings", get_next_month_files(workspace) / "all.parquet")
        elapsed_seconds, _ = time_call(meterhound.undo_import, month["import_id"])
        yield ResultRow(
            f"undo a month of {month['accepted']:,} readings", format_duration(elapsed_seconds)
        )


def sample_bills(workspace, count):
    """Return corrections of the last electricity bill of `count` random customers."""
    path = workspace.get_simulated_files(workspace.customer_count) / "readings.parquet"
    readings = pl.scan_parquet(path).filter(utility="electricity")
    last_day = readings.select(pl.max("period_end")).collect().item()
    bills = readings.filter(period_end=last_day).collect().sample(count, seed=0, shuffle=True)
    return bills.with_columns(
        consumption=pl.col("consumption").fill_null(0) / 2 + 1,
    )


def _get_response(api, path):
    return api.client.get(f"/v1/{path}").raise_for_status()


def _compute_p99_latency(load):
    return np.percentile(load.latencies, 99)


def _generate_inspections(ids):
    rng = random.Random(0)
    while True:
        yield {
            "inspection_id": uuid.uuid4().hex,
            "customer_id": ids[rng.randrange(len(ids))],
            "inspected_on": date.today().isoformat(),
            "outcome": "ntl" if rng.random() < 0.1 else "clean",
        }
