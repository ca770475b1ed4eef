"""Write a release's backup, and what that release reads from it, to OUTPUT_DIRECTORY.

Run it in a checkout of the release, with the oldest Postgres that must restore the backup:

    .venv/bin/python -m tests.app.release.make_fixture OUTPUT_DIRECTORY

`v0_1/` was written by commit 1fb5867 on Postgres 15. Never regenerate it with later code.
All data is simulated, and the keys open only this backup.
"""

import json
import sys
from contextlib import closing
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from fastapi.testclient import TestClient

from app.db.database import Database
from app.db.embedded.server import run_embedded_postgres
from tests.app.fieldwork import PNG, build_inspection, post_json
from tests.app.harness import AppHarness
from tests.app.release.interface import list_commands, list_operation_ids

RECORDS = ("customers", "readings", "inspections", "events", "areas", "supplies")
ROLES = {"admin": "admin", "office": "analyst", "billing": "integrator", "ana": "inspector"}
PATHS = (
    "/v1/models",
    "/v1/models/1",
    "/v1/models/2",
    "/v1/campaigns/1",
    "/v1/campaigns/1/report",
    "/v1/campaigns/1/leads",
    "/v1/campaigns/1/results",
    "/v1/customers/C0000001",
    "/v1/customers/C0000002",
    "/v1/imports",
    "/v1/mappings/billing",
    "/v1/schedules",
    "/v1/webhooks",
    "/v1/tips",
    "/v1/do-not-visit",
    "/v1/prices",
)


def load_simulation(harness):
    """Load a sample that is small, yet has enough losses to train on with any later features."""
    directory = harness.directory
    harness.run_command("simulate", out=directory, customers=7000, months=30, seed=1, end="2024-12")
    customers, readings, inspections, supplies = (
        pl.read_parquet(directory / f"{record}.parquet")
        for record in ("customers", "readings", "inspections", "supplies")
    )
    has_supplies = pl.col("transformer_id") <= "T000002"
    losses = inspections.filter(outcome="ntl", utility="electricity")
    customers = customers.filter(
        has_supplies
        | pl.col("customer_id").is_in(losses["customer_id"].implode())
        | (pl.int_range(pl.len()) % 6 == 0)
    )
    harness.import_records("customers", customers)
    harness.import_records("readings", readings.join(customers, "customer_id", "semi"))
    harness.import_records("inspections", inspections.join(customers, "customer_id", "semi"))
    harness.import_records("supplies", supplies.filter(has_supplies))


def load_special_cases(harness):
    customers = pl.read_parquet(harness.directory / "customers.parquet").head(2).to_dicts()
    for version in (
        customers[0] | {"tariff": "commercial", "valid_from": date(2024, 3, 1)},
        customers[0] | {"contracted_power_kw": 9.2, "valid_from": date(2024, 9, 1), "route": "R7"},
        customers[1] | {"utility": "gas", "tariff": "gas_heating", "name": "Núria Simulada"},
    ):
        harness.import_records("customers", [version])

    correction = harness.import_records(
        "readings",
        "customer_id,utility,meter_id,period_start,period_end,consumption,recorded_on\n"
        "C0000001,electricity,E2,2023-01-01,2023-01-31,250,2023-03-10\n",
    )
    assert correction["replaced"] == 1
    # The release stores bill_id and reading_type as custom columns, with arbitrary values.
    harness.import_records(
        "readings",
        "customer_id,utility,period_start,period_end,consumption,bill_id,reading_type\n"
        "C0000003,electricity,2022-04-01,2022-04-30,301,B-001,regular\n"
        "C0000003,electricity,2022-05-01,2022-05-31,302,B-002,remote\n"
        "C0000003,electricity,2022-06-01,2022-06-30,303,B-003,cancellation\n",
    )
    harness.import_records(
        "inspections",
        "customer_id,utility,inspected_on,outcome,inspection_id,seal_number\n"
        "C0000004,electricity,2024-06-03,clean,WO-1,S-77\n",
    )
    harness.import_records(
        "events",
        "customer_id,occurred_on,event,meter_id,severity\n"
        "C0000001,2024-02-11,magnet,E2,high\nC0000002,2024-03-04,work,,\n",
    )
    harness.import_records(
        "areas",
        "region,district,valid_from,altitude\nCapital,,2023-01-01,650\n"
        "Capital,D0001,2023-01-01,700\nCapital,D0001,2024-01-01,710\n",
    )


def train_and_score(harness):
    harness.run_command("train", booster="catboost", resampling="none", single_model=True)
    harness.run_command(
        "train",
        *("--tariff=domestic", "--tariff=domestic_night", "--tariff=commercial"),
        booster="lightgbm",
        single_model=True,
        seed=7,
        exclude="climate_class",
        as_of="2024-12-20",
    )
    harness.run_command("score")


def run_campaign(harness, clients):
    """Return the paths of the inspections, histories and photos that were posted."""
    office, inspector = clients["office"], clients["ana"]
    harness.run_command("prices", "set", price=0.22, visit_cost=45, collection_rate=0.6)
    harness.run_command("tips", "add", "C0000005", note="A cable", received_on="2024-12-15")
    harness.run_command("do-not-visit", "add", "C0000006", reason="In a legal dispute")
    harness.run_command("campaign", "create", size=8, name="January", random_share=0.25)
    post_json(office, "/v1/campaigns/1/approve")
    leads = post_json(office, "/v1/campaigns/1/assign", inspectors=["ana"])
    first, second, third = (lead["customer_id"] for lead in leads[:3])
    loss = post_json(
        inspector, "/v1/inspections", **build_inspection(first, "ntl", ntl_type="BM", recovered=900)
    )
    post_json(inspector, "/v1/inspections", **build_inspection(second, "no_access"))
    corrected = post_json(inspector, "/v1/inspections", **build_inspection(third, "ntl"))
    loss_path, corrected_path = (f"/v1/inspections/{row['id']}" for row in (loss, corrected))
    inspector.put(
        corrected_path, json=build_inspection(third, "clean", notes="Intact")
    ).raise_for_status()
    inspector.post(f"{loss_path}/photos", files={"file": PNG}).raise_for_status()
    return [loss_path, f"{loss_path}/photos", corrected_path, f"{corrected_path}/history"]


def configure_automation(harness):
    mapping = harness.write_mapping('[columns]\ncustomer_id = "Account"\n')
    harness.run_command("mappings", "save", "billing", mapping)
    harness.run_command(
        "schedules", "score", "nightly", cron="0 2 * * *", time_zone="Europe/Madrid"
    )
    # Added last, and no worker runs, so nothing is ever delivered.
    harness.environment["METERHOUND_WEBHOOK_NETWORKS"] = "127.0.0.1/32"
    harness.run_command("webhooks", "add", "http://127.0.0.1:9/hooks", event="outcome.posted")


def write_fixture(harness, output_directory):
    def write_json(name, document):
        (output_directory / name).write_text(json.dumps(document, indent=1) + "\n")

    load_simulation(harness)
    load_special_cases(harness)
    train_and_score(harness)
    keys = {
        name: harness.run_command("keys", "create", name=name, role=role, expires_in_days=3650)
        for name, role in ROLES.items()
    }
    clients = {
        name: TestClient(harness.app, headers={"Authorization": f"Bearer {key['key']}"})
        for name, key in keys.items()
    }
    paths = [*PATHS, *run_campaign(harness, clients)]
    configure_automation(harness)

    harness.run_command("backup", out=output_directory / "backup.dump")
    for record in RECORDS:
        for name, options in ((record, {}), (f"{record}_history", {"history": True})):
            rows = harness.export_table("export", record, **options)
            rows.write_parquet(output_directory / f"{name}.parquet", compression_level=19)
    scores = clients["admin"].get("/v1/scores/1").raise_for_status().json()
    pl.DataFrame(scores, infer_schema_length=None).write_parquet(
        output_directory / "scores.parquet"
    )
    responses = {path: clients["admin"].get(path).raise_for_status().json() for path in paths}
    write_json("responses.json", responses)
    write_json("keys.json", keys)
    write_json("operation_ids.json", list_operation_ids())
    write_json("commands.json", list_commands())


if __name__ == "__main__":
    output_directory = Path(sys.argv[1])
    output_directory.mkdir()
    with (
        TemporaryDirectory() as data_directory,
        TemporaryDirectory() as work_directory,
        run_embedded_postgres(Path(data_directory)) as url,
        closing(Database(url)) as database,
    ):
        write_fixture(AppHarness(database, Path(work_directory)), output_directory)
