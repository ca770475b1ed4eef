"""Release 0.1's backup and public names keep working. Later versions may only add to them."""

import json
from pathlib import Path

import polars as pl
import pytest
from fastapi.testclient import TestClient
from polars.testing import assert_frame_equal
from pydantic import AwareDatetime, TypeAdapter
from sqlalchemy import text

from tests.app.fieldwork import PNG
from tests.app.harness import AppHarness
from tests.app.release.interface import list_commands, list_operation_ids
from tests.app.release.make_fixture import RECORDS

RELEASE_DIRECTORY = Path(__file__).parent / "v0_1"


def read_snapshot(name):
    return json.loads((RELEASE_DIRECTORY / f"{name}.json").read_text())


def restore_backup(harness):
    harness.run_command("restore", RELEASE_DIRECTORY / "backup.dump", keep_keys=True)


def assert_contains(actual, expected, path):
    """Assert that two JSON values are equal, except for object keys that only `actual` has."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), path
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{path}[{index}]")
    elif isinstance(expected, str) and path.endswith("_at"):
        # The UTC offset depends on the session's time zone.
        parse_timestamp = TypeAdapter(AwareDatetime).validate_python
        assert parse_timestamp(actual) == parse_timestamp(expected), path
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-12), path
    else:
        assert actual == expected, path


@pytest.fixture(scope="module")
def restored_template(create_database, tmp_path_factory):
    with create_database() as database:
        restore_backup(AppHarness(database, tmp_path_factory.mktemp("restored")))
        yield database


@pytest.fixture
def restored_app(create_database, restored_template, tmp_path):
    with create_database(template=restored_template) as database:
        yield AppHarness(database, tmp_path)


def test_released_operation_ids_exist():
    assert_contains(list_operation_ids(), read_snapshot("operation_ids"), "operations")


def test_released_commands_and_options_exist():
    commands = list_commands()
    for name, expected in read_snapshot("commands").items():
        argument_count = len(expected["arguments"])
        assert commands[name]["arguments"][:argument_count] == expected["arguments"], name
        assert set(expected["options"]) <= set(commands[name]["options"]), name


@pytest.mark.parametrize("record", RECORDS)
def test_exports_are_unchanged(restored_app, record):
    for name, options in ((record, {}), (f"{record}_history", {"history": True})):
        expected = pl.read_parquet(RELEASE_DIRECTORY / f"{name}.parquet")
        if record == "readings":
            # Custom columns whose names have become those of built-in ones.
            expected = expected.rename(
                {column: f"original_{column}" for column in ("bill_id", "reading_type")}
            )
        actual = restored_app.export_table("export", record, **options)
        if "version_status" in actual.columns:
            # The release exported only the current version of an inspection.
            actual = actual.filter(version_status="current")
        actual = actual.select(expected.columns)
        assert_frame_equal(actual, expected, check_row_order=False, check_exact=True)


def test_responses_are_unchanged(restored_app):
    responses = read_snapshot("responses")
    # The summary gains a sentence that says which money is modelled.
    responses["/v1/campaigns/1/results"]["summary"].append(
        "Modelled from your prices, and not yet recorded as collected: 119, from 1 case."
    )
    for path, expected in responses.items():
        assert_contains(restored_app.http.get(path).raise_for_status().json(), expected, path)


def test_score_run_is_unchanged(restored_app):
    expected = pl.read_parquet(RELEASE_DIRECTORY / "scores.parquet").to_dicts()
    assert_contains(restored_app.http.get("/v1/scores/1").json(), expected, "scores")


def test_photo_is_unchanged(restored_app):
    responses = read_snapshot("responses")
    ((photo,),) = (responses[path] for path in responses if path.endswith("/photos"))
    assert restored_app.http.get(f"/v1/photos/{photo['id']}").content == PNG


@pytest.mark.parametrize("option", ["--out", "--orders"])
def test_campaign_report_and_work_orders_render(restored_app, tmp_path, option):
    restored_app.run_command("campaign", "report", 1, option, tmp_path / "report.html")
    last_lead = read_snapshot("responses")["/v1/campaigns/1/leads"][-1]
    assert last_lead["customer_id"] in (tmp_path / "report.html").read_text()


def test_keys_authenticate_with_their_roles(restored_app):
    keys = read_snapshot("keys")
    stored_keys = {key["name"]: key for key in restored_app.run_command("keys", "list")}
    with restored_app.database.transaction() as connection:
        # The test must outlive the keys' expiry date.
        connection.execute(text("UPDATE api_keys SET expires_at = now() + interval '1 day'"))
    for name, key in keys.items():
        headers = {"Authorization": f"Bearer {key.pop('key')}"}
        assert_contains(stored_keys[name], key, name)
        response = TestClient(restored_app.app, headers=headers).get("/v1/models")
        assert response.status_code == (403 if key["role"] == "inspector" else 200)


def test_campaign_is_created_with_no_manual_step(restored_app):
    campaign = restored_app.run_command("campaign", "create", size=20)
    customer_ids = {lead["customer_id"] for lead in campaign["leads"]}
    assert len(customer_ids) == 20
    released_leads = read_snapshot("responses")["/v1/campaigns/1/leads"]
    assert not customer_ids & {
        lead["customer_id"] for lead in released_leads if lead["state"] == "assigned"
    }
    assert "C0000006" not in customer_ids, "the do-not-visit entry"

    model = restored_app.run_command("models", "show")
    assert campaign["model_id"] == model["id"]
    released_card = read_snapshot("responses")["/v1/models/2"]["card"]
    for section, names in {
        "choices": ("booster", "single_model", "seed", "exclude"),
        "data": ("as_of", "selection"),
    }.items():
        for name in names:
            assert model["card"][section][name] == released_card[section][name]


def test_stored_schedule_scores_every_customer(restored_app):
    result = restored_app.run_command("schedules", "run", "nightly")
    assert result["customers"] == pl.read_parquet(RELEASE_DIRECTORY / "scores.parquet").height
