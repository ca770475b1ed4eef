"""Time every console page, and every part that a page fetches, on a simulated utility.

python benchmarks/console_pages.py --customers 1000000 [--keep DIRECTORY]
"""

import argparse
import json
import statistics
import tempfile
import time
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import httpx2
import polars as pl
from interfaces import CommandLineClient, print_table, start_server

LEAD_COUNT = 1000
DECIDED_COUNT = 300
REPEAT_COUNT = 7
# Parts whose first request scans the data.
REPORTS = ("health?utility=electricity", "data-report")
FIRST_NAMES = [
    "Ana",
    "José",
    "María",
    "Iván",
    "Lena",
    "Omar",
    "Sofia",
    "Tomás",
    "Nadia",
    "Pablo",
    "Irene",
]
SYLLABLES = ["al", "ber", "ca", "do", "fer", "gar", "lo", "mar", "nez", "ri", "san", "ta", "vi"]


def add_names_and_addresses(customers):
    """Add `name` and `address`, which the search needs and the simulator omits."""

    def choose_word(words, seed):
        return (pl.col("customer_id").hash(seed) % len(words)).replace_strict(
            dict(enumerate(words))
        )

    def build_word(*seeds):
        return pl.concat_str(choose_word(SYLLABLES, seed) for seed in seeds).str.to_titlecase()

    return customers.with_columns(
        name=pl.format("{} {}", choose_word(FIRST_NAMES, 0), build_word(1, 2, 3)),
        address=pl.format(
            "{} {} Street", pl.col("customer_id").hash(4) % 200 + 1, build_word(5, 6, 7)
        ),
    )


def import_simulation(commands, customers):
    """Simulate a utility and import its records."""
    files = commands.directory / "files"
    end = date.today().replace(day=1) - timedelta(32)
    commands.run_command(
        "simulate", customers=customers, months=36, seed=1, out=files, end=f"{end:%Y-%m}"
    )
    named_customers = add_names_and_addresses(
        pl.read_parquet((files / "customers.parquet").read_bytes())
    )
    named_customers.write_parquet(files / "customers.parquet")
    for record in ("customers", "readings", "inspections"):
        commands.import_file(record, files / f"{record}.parquet")


def start_fieldwork(commands):
    """Train on the first months, and create an assigned campaign with some outcomes."""
    files = commands.directory / "files"
    commands.train_model(
        booster="catboost", resampling="none", as_of=date.today() - timedelta(31 * 32)
    )
    commands.run_command("prices", "set", price=0.22, collection_rate=0.6, visit_cost=45)
    leads = [lead["customer_id"] for lead in commands.create_campaign(LEAD_COUNT)["leads"]]
    for name in ("north", "south"):
        commands.run_command("keys", "create", name=name, role="inspector")
    commands.run_command("campaign", "approve", 1, by="benchmark")
    commands.run_command("campaign", "assign", 1, "--inspector=north", "--inspector=south")
    inspected_ids = leads[1::3][:DECIDED_COUNT]
    outcomes = pl.DataFrame(
        {"customer_id": inspected_ids, "inspected_on": date.today() - timedelta(1)}
    )
    outcome = (
        pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.lit("ntl")).otherwise(pl.lit("clean"))
    )
    outcomes.with_columns(outcome=outcome).write_parquet(files / "outcomes.parquet")
    commands.import_file("inspections", files / "outcomes.parquet")
    commands.run_command("campaign", "days", 1)


def list_paths(lead):
    """Return the paths of the pages and of the parts. `lead` is a customer id."""
    customer = f"id={lead}&utility=electricity"
    campaign = "/console/campaigns/1"
    count = json.dumps({"size": 100, "tariff": "domestic", "min_power_kw": 3})
    pages = [
        *(f"/console/{name}" for name in ("sign-in", "", "data", "data/report", "campaigns")),
        *("/console/campaigns/new", campaign, f"{campaign}?first=501"),
        *(f"{campaign}/{tab}" for tab in ("map", "forecast", "results")),
        *(f"/console/customers?q={q}" for q in ("", lead, "street", "maria garlo", "ana jose")),
        f"/console/customer?{customer}",
        *(f"/console/{name}" for name in ("models", "models/1", "models/compare?model=1")),
        *(f"/console/{name}" for name in ("jobs", "rules", "keys")),
    ]
    parts = [
        "filters?utility=electricity",
        *(f"{name}?{customer}" for name in ("timeline", "score")),
        *(f"count?campaign={count}", "results/1", "jobs", "import/1?record=all"),
    ]
    return pages, [*(f"/console/parts/{p}" for p in parts), "/v1/campaigns/1/report?format=geojson"]


@contextmanager
def open_session(api, key):
    """Yield an HTTP client that is signed in to the console."""
    with httpx2.Client(base_url=api.base_url, timeout=600, trust_env=False) as browser:
        browser.post("/v1/session", headers={"Authorization": key}).raise_for_status()
        yield browser


def time_requests(browser, path):
    """Return the first, median and maximum latency of `path`."""
    times = []
    for _ in range(1 + REPEAT_COUNT):
        start = time.perf_counter()
        browser.get(path).raise_for_status()
        times.append(round(1000 * (time.perf_counter() - start)))
    first, *later = times
    timings = {"first ms": first, "median ms": statistics.median(later), "worst ms": max(later)}
    return {"address": path[:60], **timings}


def time_console(api):
    """Print the latencies of all pages and parts."""
    lead = api.get("/v1/campaigns/1/leads").json()[0]["customer_id"]
    key = api.post("/v1/keys", json={"name": "north", "role": "inspector"}).json()["key"]
    pages, parts = list_paths(lead)
    with (
        open_session(api, api.headers["Authorization"]) as admin_session,
        open_session(api, f"Bearer {key}") as inspector_session,
    ):
        print_table(
            [
                *(time_requests(admin_session, page) for page in pages),
                time_requests(inspector_session, "/console/field"),
            ]
        )
        print_table(time_requests(admin_session, part) for part in parts)
        for report in REPORTS:
            print_table([time_requests(admin_session, f"/console/parts/{report}")])


def main():
    """Prepare or reuse an installation, and time its console."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--customers", type=int, default=20_000)
    parser.add_argument("--keep", type=Path, help="A directory to keep the installation in.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="meterhound-benchmark-") as temporary_directory:
        commands = CommandLineClient(arguments.keep or Path(temporary_directory))
        if not (commands.directory / "installation").exists():
            import_simulation(commands, arguments.customers)
            start_fieldwork(commands)
        with start_server(commands) as api:
            time_console(api.client)


if __name__ == "__main__":
    main()
