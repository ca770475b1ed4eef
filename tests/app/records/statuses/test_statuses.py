"""The contract status table."""

import polars as pl
import pytest

from tests.app.records.customers.history import read_records, subtract_days


def load_statuses(harness, statuses, **options):
    rows = [
        {"customer_id": f"{index:03}", "contract_status": status}
        for index, status in enumerate(statuses)
    ]
    return harness.import_records("customers", rows, **options)


def read_inactive_flags(harness):
    return read_records(harness, [subtract_days(-1)])["inactive"].to_list()


def test_matching_ignores_case_accents_and_separators(empty_app):
    inactive = ["BAJA", "cortado", "Suspendido", "desligado", "RESILIE", "Cut_Off", "no-contract"]
    active = ["Activo", "em_vigor", "unheard of", None]
    load_statuses(empty_app, inactive + active)
    assert read_inactive_flags(empty_app) == [True] * len(inactive) + [False] * len(active)


def test_every_seeded_status_matches_itself(empty_app):
    entries = empty_app.run_command("statuses", "list")
    assert load_statuses(empty_app, [entry["status"] for entry in entries])["notes"] == []
    assert read_inactive_flags(empty_app) == [not entry["active"] for entry in entries]


@pytest.mark.parametrize("options", [{}, {"dry_run": True}])
def test_import_names_unknown_statuses(empty_app, options):
    notes = load_statuses(empty_app, ["baja", "B2", "B2", "moroso"], **options)["notes"]
    assert [note.partition(" is not in the status table")[0] for note in notes] == [
        "2 rows: the contract_status 'B2'",
        "1 row: the contract_status 'moroso'",
    ]


def test_edits_apply_to_stored_customers(empty_app):
    load_statuses(empty_app, ["Baja/Temporal", "baja", "-1", "1"])
    analyst = empty_app.create_client("analyst")
    entry = analyst.put("/v1/statuses/baja/temporal", json={"active": False}).json()
    assert entry in analyst.get("/v1/statuses").json()
    empty_app.run_command("statuses", "set", "BAJA", "active")
    analyst.put("/v1/statuses/-1", json={"active": False})
    assert read_inactive_flags(empty_app) == [True, False, True, False]

    empty_app.run_command("statuses", "remove", "Baja temporal")
    assert [analyst.delete("/v1/statuses/-1").status_code for _ in range(2)] == [204, 404]
    assert read_inactive_flags(empty_app) == [False] * 4


def test_invalid_status_and_other_roles_are_refused(empty_app):
    assert "1 to 200 printable characters" in empty_app.run_failing_command(
        "statuses", "set", " ", "active"
    )
    assert empty_app.http.put("/v1/statuses/a%00", json={"active": True}).status_code == 422
    response = empty_app.create_client("integrator").put("/v1/statuses/baja", json={"active": True})
    assert response.status_code == 403


def test_edit_invalidates_cached_scores_and_changes_campaign_filters(trained_app):
    active = trained_app.export_table("export", "customers").filter(contract_status="active")
    rows = active.head(50).select("customer_id", contract_status=pl.lit("moroso"))
    trained_app.import_records("customers", rows)

    def count_matching_customers():
        body = {"size": 5, "has_contract": False, "contract_status": "moroso"}
        job = trained_app.run_job(trained_app.http.post("/v1/campaigns", json=body))
        return job["result"]["counts"]["matching"]

    assert count_matching_customers() == 0
    trained_app.run_command("statuses", "set", "moroso", "inactive")
    assert count_matching_customers() == 50
