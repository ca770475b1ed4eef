"""Export and erasure of a customer's data."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from typing import get_args
from uuid import uuid4
from zipfile import ZipFile

import polars as pl
import pytest
from sqlalchemy import insert, text

from app.campaigns.tables import campaigns
from app.db.dataframes import encode_parquet
from app.ingestion.service import store_records
from app.modeling.scoring.runs import get_run
from app.operations.privacy.data_subject import ERASED_PLACEHOLDER, DataSubject
from app.platform.webhooks.events import WebhookEvent
from app.platform.webhooks.tables import webhooks
from app.records.common.customer_keys import get_customer_no
from app.records.readings.schemas import Reading
from app.reporting.evaluations.tables import evaluations
from tests.app.fieldwork import (
    PNG,
    TODAY,
    build_inspection,
    create_inspector_client,
    insert_draft_campaign,
    post_json,
)
from tests.app.harness import wait_until
from tests.app.locks import count_lock_waiters, lock_tables
from tests.app.operations.helpers import (
    search_database,
    upload_rows,
)
from tests.app.reporting.back_bills.records import prepare_acceptance

NAME = 'Zoë "Z" Quillfeather'
ADDRESS = "9 Xanthe Row, 100% north"
EARLIER_NAME = "Zoë Maidenname"
# List a new table here, or store the customer in it in `populate_customer_data`.
TABLES_WITHOUT_CUSTOMER_DATA = {
    "activations",
    "alembic_version",
    "api_keys",
    "area_values",
    "attribute_kinds",
    "back_bill_settings",
    "change_log",
    "contract_statuses",
    "data_changes",
    "erasures",
    "findings",
    "inspector_quotas",
    "model_boosters",
    "oracle_rules",
    "population_segments",
    "population_snapshots",
    "prices",
    "procrastinate_events",
    "procrastinate_jobs",
    "procrastinate_periodic_defers",
    "procrastinate_workers",
    "sessions",
    "supplies",
    "webhooks",
}


def add_idempotency_key(request):
    """Add a unique key to `request`, so that its response is stored."""
    request.headers["Idempotency-Key"] = str(uuid4())


def populate_customer_data(harness):
    """Store one customer in every table that can name one. Return id, number and campaign URL."""
    http = harness.http
    inspector = create_inspector_client(harness, "ana")
    run_id = harness.run_command("score")["run_id"]
    with harness.database.snapshot() as snapshot:
        cached_ids = get_run(snapshot, run_id).load_cached_features().select("customer_id")
    labelled = (
        harness.export_table("export", "inspections")
        .filter(outcome="ntl", utility="electricity")
        .join(cached_ids, "customer_id", "semi", maintain_order="left")
    )
    subject_id, other_id = labelled["customer_id"].unique(maintain_order=True)[:2]
    subject = {"customer_id": subject_id}
    for client in (http, inspector):
        client.event_hooks["request"].append(add_idempotency_key)
    post_json(http, "/v1/keys/1/link")
    with harness.database.transaction() as connection:
        customer_no = get_customer_no(connection, subject_id)
        # No worker runs, so nothing is sent.
        connection.execute(
            insert(webhooks).values(url="", secret="", events=get_args(WebhookEvent))
        )

    http.put(f"/v1/customers/{subject_id}", json={"name": EARLIER_NAME}).raise_for_status()
    renamed = [subject | {"name": NAME, "address": ADDRESS}]
    for dry_run in (True, False):
        harness.run_job(
            upload_rows(harness, "customers", f"{subject_id}.csv", renamed, dry_run=dry_run)
        )
    harness.run_job(upload_rows(harness, "customers", "a.csv", [subject | {"latitude": ADDRESS}]))
    post_json(
        http, "/v1/readings", **subject, period_end="2024-12-30", consumption=1, utility="gas"
    )
    post_json(http, "/v1/events", **subject, occurred_on="2024-11-01", event="magnet")
    post_json(http, "/v1/tips", **subject, note=f"Ask for {NAME}")
    http.put(f"/v1/mappings/{subject_id}", json={"toml": f'constants.customer_id = "{subject_id}"'})

    exclusion = {"where": [f"customer_id != {subject_id}"]}
    schedule = {"kind": "campaign", "cron": "0 3 1 1 *", "request": {"size": 5, **exclusion}}
    http.put("/v1/schedules/yearly", json=schedule).raise_for_status()
    request = {"size": 6, "rest_days": 0, "name": f"Around {ADDRESS}"}
    campaign_id = harness.run_job(http.post("/v1/campaigns", json=request))["result"]["campaign_id"]
    campaign = f"/v1/campaigns/{campaign_id}"
    harness.run_job(http.post("/v1/campaigns", json={"size": 2, **exclusion}))
    harness.run_job(
        http.post("/v1/scores", json={"customers": [subject, {"customer_id": other_id}]})
    )
    post_json(http, f"{campaign}/approve")
    post_json(http, f"{campaign}/assign", inspectors=["ana"])
    post_json(http, f"{campaign}/days")

    inspection = post_json(
        inspector,
        "/v1/inspections",
        **build_inspection(subject_id, "no_access", notes=f"{NAME} was out"),
    )
    url = f"/v1/inspections/{inspection['id']}"
    inspector.put(url, json=build_inspection(subject_id, "ntl")).raise_for_status()
    inspector.post(f"{url}/photos", files={"file": PNG + NAME.encode()}).raise_for_status()
    post_json(
        create_inspector_client(harness, "ben"),
        "/v1/inspections",
        **build_inspection(subject_id, "vacant", notes=NAME),
    )
    misattributed = post_json(
        http, "/v1/inspections", **build_inspection(subject_id, "vacant", "2024-01-02")
    )
    moved = build_inspection(other_id, "vacant", "2024-01-02")
    http.put(f"/v1/inspections/{misattributed['id']}", json=moved).raise_for_status()
    http.post("/v1/do-not-visit", json=subject | {"reason": "Ill"}).raise_for_status()
    acceptance = prepare_acceptance(http, subject_id, "V1") | {"onset_evidence": f"{NAME} said so"}
    post_json(http, "/v1/inspections/V1/back-bill/accept", **acceptance)

    # Inserted directly: these would otherwise need a second training, or a year without readings.
    selection = {"where": [{"field": "customer_id", "op": "!=", "value": subject_id}]}
    unread = pl.DataFrame(
        {"customer_no": [customer_no], "last_read_on": [TODAY]},
        schema_overrides={"customer_no": pl.Int32},
    )
    with harness.database.transaction() as connection:
        evaluation = {"utility": "gas", "verdict": {}, "document": {"request": selection}}
        connection.execute(insert(evaluations), evaluation)
        connection.execute(campaigns.update().values(unread=encode_parquet(unread)))
        updated_card = "jsonb_set(card::jsonb, '{data,selection}', :selection)"
        connection.execute(
            text(f"UPDATE models SET card = {updated_card}"), {"selection": json.dumps(selection)}
        )
        state = "UPDATE lead_states SET removed_reason = :name FROM leads WHERE customer_no = :no"
        join_condition = (
            "(leads.campaign_id, leads.rank) = (lead_states.campaign_id, lead_states.rank)"
        )
        connection.execute(text(f"{state} AND {join_condition}"), {"name": NAME, "no": customer_no})
        report = encode_parquet(pl.DataFrame({"report": [f"example_customers: {subject_id}"]}))
        connection.execute(text("INSERT INTO summaries VALUES ('report', 0, :c)"), {"c": report})
    return subject_id, customer_no, campaign


def test_export_and_erasure_cover_every_table(trained_app, tmp_path):
    http = trained_app.http
    subject_id, customer_no, campaign = populate_customer_data(trained_app)
    other_readings = trained_app.export_table("export", "readings").remove(customer_id=subject_id)
    terms = (subject_id, "Quillfeather", "Maidenname", "Xanthe")

    trained_app.run_command("customer", "export", subject_id, out=tmp_path / "export.zip")
    assert (tmp_path / "export.zip").stat().st_mode & 0o077 == 0
    with ZipFile(tmp_path / "export.zip") as archive:
        exported = json.loads(archive.read("data.json"))
        (photo,) = exported["inspection_photos"]
        assert archive.read(f"photos/{photo['id']}.png") == PNG + NAME.encode()
    with ZipFile(io.BytesIO(http.get(f"/v1/customers/{subject_id}/export").content)) as archive:
        exported_by_http = json.loads(archive.read("data.json"))
    assert exported_by_http["audit_log"].pop()["action"] == "meterhound customer export"
    assert exported_by_http == exported
    assert all(exported.values()), [name for name, rows in exported.items() if not rows]
    assert [version["name"] for version in exported["customers"]][-2:] == [EARLIER_NAME, NAME]
    assert {row.get("customer_id", subject_id) for rows in exported.values() for row in rows} == {
        subject_id
    }
    versions = trained_app.export_table("export", "readings", history=True).filter(
        customer_id=subject_id
    )
    assert len(exported["readings"]) == versions.height

    late = [{"customer_id": subject_id, "name": NAME}, {"customer_id": "newcomer", "name": "Kept"}]
    pending_upload = upload_rows(trained_app, "customers", "late.csv", late)
    before = search_database(trained_app, customer_no, *terms)
    assert {
        table for table, columns in before.items() if not columns
    } == TABLES_WITHOUT_CUSTOMER_DATA

    assert before["audit_log"] == {"customer_nos", "subject"}
    audit_entry_count = trained_app.count_rows("audit_log")

    job = trained_app.run_job(http.post(f"/v1/customers/{subject_id}/erase"))
    assert job["status"] == "succeeded", job["error"]
    assert job["result"]["erased"]["readings"] == versions.height
    # A tombstone and the logs keep the number, which no longer identifies anyone.
    remaining = {
        table: columns
        for table, columns in search_database(trained_app, customer_no, *terms).items()
        if columns
    }
    assert remaining == {
        "leads": {"customer_no"},
        "audit_log": {"customer_nos"},
        "feed_log": {"customer_nos"},
    }

    assert trained_app.count_rows("audit_log") == audit_entry_count + 1
    assert trained_app.count_rows("webhook_deliveries WHERE data ? 'customer_id'") == 1
    assert trained_app.count_rows("kept_answers") > 0

    assert trained_app.run_job(pending_upload)["status"] == "succeeded"
    assert http.get("/v1/customers/newcomer").json()["name"] == "Kept"
    assert trained_app.export_table("export", "readings").equals(other_readings)
    assert http.get(f"/v1/customers/{subject_id}").status_code == 404

    report = http.get(f"{campaign}/report").json()
    (tombstone,) = (lead for lead in report["leads"] if lead["customer_id"] == ERASED_PLACEHOLDER)
    assert (len(report["leads"]), tombstone["probability"], tombstone["reasons"]) == (6, None, [])
    assert http.get(f"{campaign}/results?by=region").json()["states"]["removed"] == 1
    post_json(http, f"{campaign}/days")
    for file_format in ("csv", "xlsx", "parquet", "geojson", "html", "orders"):
        assert http.get(f"{campaign}/report?format={file_format}").status_code == 200, file_format
    assert ERASED_PLACEHOLDER not in http.get(f"{campaign}/report?format=orders").text
    for path in ("health", "data/report", "schedules", "models/1", "jobs"):
        assert http.get(f"/v1/{path}").status_code == 200, path
    scored = trained_app.export_table("score")["customer_id"]
    assert len(scored) > 5000
    assert subject_id not in scored


def test_import_undo_does_not_restore_erased_customer(empty_app):
    header = "customer_id,period_end,consumption\n"
    first = empty_app.import_records("readings", header + "007,2024-01-31,1\n008,2024-01-31,2")
    second = empty_app.import_records("readings", header + "007,2024-01-31,3\n008,2024-01-31,4")
    assert empty_app.run_command("customer", "erase", "007", yes=True)["erased"]["readings"] == 2
    empty_app.run_command("imports", "undo", second["import_id"])
    assert [(name, consumption) for name, _, consumption in empty_app.export_readings()] == [
        ("008", 2)
    ]
    empty_app.run_command("imports", "undo", first["import_id"])
    assert empty_app.export_readings() == []


def test_erasure_requires_authorization_and_known_customer(empty_app):
    empty_app.import_records("customers", "customer_id\na/1")
    assert "--yes" in empty_app.run_failing_command("customer", "erase", "a/1")
    analyst = empty_app.create_client("analyst")
    assert analyst.post("/v1/customers/a/1/erase").status_code == 403
    assert analyst.get("/v1/customers/a/1/export").status_code == 403
    assert ".zip" in empty_app.run_failing_command(
        "customer", "export", "a/1", out=empty_app.directory / "a.csv"
    )
    first, second = (empty_app.http.post("/v1/customers/a/1/erase") for _ in range(2))
    assert empty_app.run_job(first)["result"]["erased"]["customers"] == 1
    assert "erased already" in empty_app.run_job(second)["error"]["detail"]
    assert "no customer 'a/1'" in empty_app.run_failing_command(
        "customer", "erase", "a/1", yes=True
    )


def test_reimported_customer_is_not_linked_to_tombstone(empty_app):
    empty_app.import_records("customers", "customer_id\n007\n008")
    campaign = insert_draft_campaign(empty_app, [{"customer_id": "007"}, {"customer_id": "008"}])
    for customer_id in ("007", "008"):
        empty_app.run_command("customer", "erase", customer_id, yes=True)
    empty_app.import_records("customers", "customer_id\n007")
    post_json(empty_app.http, "/v1/inspections", **build_inspection("007", "ntl", campaign_id="1"))
    leads = empty_app.http.get(f"{campaign}/report?format=parquet").content
    assert (
        pl.read_parquet(leads)["customer_id", "outcome"].rows() == [(ERASED_PLACEHOLDER, None)] * 2
    )


def test_erasure_waits_for_writing_request(empty_app):
    empty_app.import_records("customers", "customer_id\n007")
    submitted = empty_app.http.post("/v1/customers/007/erase")
    path = f"/v1/jobs/{submitted.json()['id']}"
    with ThreadPoolExecutor(1) as pool:
        with empty_app.database.transaction() as connection:
            reading = Reading(customer_id="007", period_end="2024-01-31", consumption=1)
            store_records(connection, "readings", reading)
            erasure = pool.submit(empty_app.run_job, submitted)
            wait_until(
                lambda: empty_app.http.get(path).json()["step"] == "Waiting for a long request"
            )
            assert empty_app.http.get("/v1/customers/007").status_code == 200
        assert erasure.result()["result"]["erased"]["readings"] == 1


def test_erasure_waits_for_running_job(trained_app):
    subject_id = trained_app.export_table("export", "readings")["customer_id"][0]
    scoring = trained_app.http.post("/v1/scores", json={})
    with ThreadPoolExecutor(2) as pool:
        with lock_tables(trained_app.database, "score_segments"):
            pool.submit(trained_app.run_job, scoring)
            wait_until(lambda: count_lock_waiters(trained_app.database, "score_segments"))
            erasure = pool.submit(
                trained_app.run_job, trained_app.http.post(f"/v1/customers/{subject_id}/erase")
            )
            wait_until(lambda: count_lock_waiters(trained_app.database, None))
        assert erasure.result()["result"]["erased"]["scores"] == 1


@pytest.mark.parametrize(
    ("term", "value", "expected"),
    [
        (
            "12",
            "Row 12 of 2024-12-01: '12' is unknown",
            f"Row 12 of 2024-12-01: '{ERASED_PLACEHOLDER}' is unknown",
        ),
        ("12", ["12", "120", 12], [ERASED_PLACEHOLDER, "120", 12]),
        ("C0001", "c0001_2024.csv, C00012", f"{ERASED_PLACEHOLDER}_2024.csv, C00012"),
        ("a.*(b", "a.*(b and axx(b", f"{ERASED_PLACEHOLDER} and axx(b"),
    ],
)
def test_redact_text_replaces_only_whole_terms(term, value, expected):
    assert DataSubject(1, term, frozenset([term])).redact_text(value) == expected


def test_export_and_erasure_cover_a_voided_inspection(empty_app):
    empty_app.import_records("customers", "customer_id\n007\n008")
    url = "/v1/inspections/V1"
    post_json(
        empty_app.http,
        "/v1/inspections",
        **build_inspection("008", "ntl", inspection_id="V1", notes=NAME),
    )
    empty_app.http.patch(url, json={"customer_id": "007"}).raise_for_status()
    empty_app.http.post(f"{url}/photos", files={"file": PNG}).raise_for_status()
    empty_app.http.delete(url).raise_for_status()
    history = empty_app.http.get(f"{url}/history").json()
    assert [version["visit"]["customer_id"] for version in history] == ["008", "007", "007"]

    counts = {"inspection_versions": 2, "inspection_photos": 1}
    with ZipFile(io.BytesIO(empty_app.http.get("/v1/customers/007/export").content)) as archive:
        exported = json.loads(archive.read("data.json"))
    assert {table: len(exported[table]) for table in counts} == counts
    assert (
        counts.items()
        <= empty_app.run_command("customer", "erase", "007", yes=True)["erased"].items()
    )
    empty_app.run_command("imports", "undo", history[-1]["import_id"])
    assert [empty_app.count_rows(table) for table in (*counts, "inspections")] == [0, 0, 0]
