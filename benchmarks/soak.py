"""Mixed traffic against `meterhound serve`, with a retraining in the middle.

It fails on any error, on an acknowledged outcome that is missing, and on growing memory.

    python benchmarks/soak.py [--minutes 10] [--customers 20000]
"""

import argparse
import itertools
import os
import random
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date, timedelta
from uuid import uuid4

import numpy as np
import polars as pl
import psutil
from interfaces import CommandLineClient, open_http, print_table

# Of memory, from the second quarter of the run to the last.
MAX_GROWTH_FRACTION = 0.1
TRAINING_OPTIONS = {"booster": "catboost", "resampling": "none"}
LISTS = ("customers", "readings", "inspections", "campaigns", "imports", "jobs", "models")
REPORTS = ("report", "report?format=csv", "report?format=html", "leads", "results")


class TrafficGenerator:
    """The requests of the soak test, and the outcomes that the server acknowledged."""

    def __init__(self, api):
        self.api = api
        self.client = api.client
        readings = pl.read_parquet(api.directory / "readings.parquet").filter(utility="electricity")
        self.customers = readings["customer_id"].unique().sort().to_list()
        self.day = min(readings["period_end"].max() + timedelta(1), date.today())
        self.sequence = itertools.count()
        self.acknowledged = []
        self.campaign_id = None
        self.lists = itertools.cycle(LISTS)
        self.reports = itertools.cycle(REPORTS)

    def get(self, path):
        """GET a path under /v1, and raise on an error status."""
        self.client.get(f"/v1/{path}").raise_for_status()

    def post(self, path, body=None):
        """POST with a new idempotency key, and raise on an error status."""
        headers = {"Idempotency-Key": str(uuid4())}
        self.client.post(f"/v1/{path}", json=body, headers=headers).raise_for_status()

    def post_outcome(self):
        """Post one inspection."""
        inspection = {
            "inspection_id": f"soak {next(self.sequence)}",
            "customer_id": random.choice(self.customers[::4]),
            "inspected_on": str(date.today()),
            # Not a label, since fabricated labels would distort the retraining.
            "outcome": "vacant",
        }
        self.post("inspections", inspection)
        self.acknowledged.append(inspection["inspection_id"])

    def build_readings(self, count):
        """Return `count` readings, from few enough customers that the default as_of stays."""
        customers = random.sample(self.customers[::10], count)
        day = {"period_start": str(self.day), "period_end": str(self.day)}
        return [
            {"customer_id": customer_id, **day, "consumption": random.random()}
            for customer_id in customers
        ]

    def post_readings(self):
        """Post ten readings."""
        self.post("readings", self.build_readings(10))

    def upload_file(self):
        """Import a CSV file of readings."""
        path = self.api.directory / "more.csv"
        pl.DataFrame(self.build_readings(len(self.customers) // 20)).write_csv(path)
        self.api.import_file("readings", path)

    def replace_campaign(self):
        """Create a campaign, and close the previous one."""
        previous_id = self.campaign_id
        self.campaign_id = self.api.create_campaign(50)["id"]
        if previous_id:
            self.post(f"campaigns/{previous_id}/close")

    def build_streams(self):
        """Return each stream's function and its interval in seconds, by name."""
        return {
            "campaign": (self.replace_campaign, 15),
            "outcome": (self.post_outcome, 0.05),
            "10 readings": (self.post_readings, 0.5),
            "score": (lambda: self.get(f"customers/{random.choice(self.customers)}/score"), 0.2),
            "list": (lambda: self.get(next(self.lists)), 0.3),
            "report": (lambda: self.get(f"campaigns/{self.campaign_id}/{next(self.reports)}"), 1),
            "health": (lambda: self.get("health"), 20),
            "metrics": (lambda: self.client.get("/metrics").raise_for_status(), 5),
            "import": (self.upload_file, 8),
        }


def warm_up(api, customers):
    """Import, train and send each request once, so that loading code is not counted as growth."""
    CommandLineClient(api.directory).run_command(
        "simulate", customers=customers, months=36, seed=1, out=api.directory
    )
    for record in ("customers", "readings", "inspections"):
        api.import_file(record, api.directory / f"{record}.parquet")
    # Once in each of the worker's two processes.
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: api.train_model(**TRAINING_OPTIONS), range(2)))
    traffic = TrafficGenerator(api)
    for call, _ in traffic.build_streams().values():
        call()
    return traffic


def run_soak_test(traffic, seconds):
    """Run all streams for `seconds`, and return the latencies, errors and memory samples."""
    latencies = defaultdict(list)
    errors = defaultdict(list)
    memory = defaultdict(list)
    start = time.monotonic()
    stopped = threading.Event()
    (server,) = psutil.Process().children()

    def time_call(name, call):
        started_at = time.monotonic()
        try:
            call()
        except (Exception, SystemExit) as error:
            errors[name].append(getattr(getattr(error, "response", None), "text", repr(error)))
        latencies[name].append(time.monotonic() - started_at)

    def call_repeatedly(name, call, pause):
        while not stopped.wait(pause):
            time_call(name, call)

    def retrain():
        if not stopped.wait(seconds / 2):
            time_call("retraining", lambda: traffic.api.train_model(**TRAINING_OPTIONS))

    with ThreadPoolExecutor(len(streams := traffic.build_streams()) + 1) as pool:
        pool.submit(retrain)
        for name, stream in streams.items():
            pool.submit(call_repeatedly, name, *stream)
        try:
            while (quarter := int(4 * (time.monotonic() - start) / seconds)) < 4:
                memory["API", quarter].append(server.memory_info().rss)
                with suppress(psutil.NoSuchProcess):
                    rss_bytes = sum(child.memory_info().rss for child in server.children())
                    memory["job processes", quarter].append(rss_bytes)
                time.sleep(0.5)
        finally:
            stopped.set()
    return latencies, errors, memory


def check_results(traffic, latencies, errors, memory):
    """Print the measurements, and yield a message for each failure."""
    print_table(
        {"traffic": name, "calls": len(times), "errors": len(errors[name])}
        | {f"p{p} ms": round(1000 * np.percentile(times, p)) for p in (50, 99, 100)}
        for name, times in latencies.items()
    )
    medians = {
        name: [round(np.median(memory[name, quarter]) / 2**20) for quarter in range(4)]
        for name in ("API", "job processes")
    }
    print_table(
        {"median MB": name} | {f"quarter {n}": size for n, size in enumerate(sizes, 1)}
        for name, sizes in medians.items()
    )
    yield from (f"{name} failed: {messages[0]}" for name, messages in errors.items() if messages)
    for name, (_, before, _, after) in medians.items():
        if after > before * (1 + MAX_GROWTH_FRACTION):
            yield f"The memory of the {name} grew from {before} to {after} MB."
    stored = traffic.api.export_records("inspections")["inspection_id"].drop_nulls()
    if sorted(stored.filter(stored.str.starts_with("soak "))) != sorted(traffic.acknowledged):
        yield "The stored outcomes are not those that were acknowledged."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--customers", type=int, default=20_000)
    arguments = parser.parse_args()
    os.environ.setdefault("METERHOUND_LOG_LEVEL", "warning")
    with open_http() as api:
        traffic = warm_up(api, arguments.customers)
        failures = list(check_results(traffic, *run_soak_test(traffic, 60 * arguments.minutes)))
    sys.exit("\n".join(failures) or None)
