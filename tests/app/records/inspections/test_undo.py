"""Undoing imports that created, corrected or voided inspections."""

from pathlib import Path

import pytest

from tests.app.fieldwork import PNG, post_json
from tests.app.harness import AppHarness
from tests.app.records.inspections.helpers import (
    INSPECTION,
    get_history,
    list_events,
    list_inspections,
    subscribe_webhook,
)

URL = "/v1/inspections/V1"
ROW = INSPECTION | {"inspection_id": "V1", "seal": "cut"}


def get_last_import_id(http):
    return http.get("/v1/imports").json()["items"][0]["id"]


@pytest.mark.parametrize("method", ["PUT", "PATCH", "DELETE", "update"])
def test_undo_restores_the_earlier_version_with_history_and_photos(empty_app, http, method):
    post_json(http, "/v1/inspections", **ROW)
    http.patch(URL, json={"recovered": 5})
    expected = get_history(http, "V1")
    http.post(f"{URL}/photos", files={"file": PNG})
    changed = ROW | {"customer_id": "008", "outcome": "clean", "floor": 2}
    if method == "update":
        empty_app.import_records("inspections", [changed], update=True)
    else:
        http.request(method, URL, json=changed).raise_for_status()
    if method != "DELETE":
        http.post(f"{URL}/photos", files={"file": PNG + b"2"}).raise_for_status()
    photos = http.get(f"{URL}/photos").json()
    subscribe_webhook(empty_app, "outcome.corrected")

    empty_app.run_command("imports", "undo", get_history(http, "V1")[-1]["import_id"])
    assert get_history(http, "V1") == expected
    assert http.get(URL).json() == expected[-1]["visit"]
    assert http.get(f"{URL}/photos").json() == photos
    assert list_events(empty_app, "outcome") == [("outcome.corrected", "ntl")]


def test_undo_of_an_update_removes_only_the_rows_that_it_added(empty_app, http):
    empty_app.import_records("inspections", [ROW])
    rows = [ROW | {"recovered": 5}, ROW | {"inspection_id": "V2"}]
    empty_app.run_command(
        "imports", "undo", empty_app.import_records("inspections", rows, update=True)["import_id"]
    )
    assert list_inspections(empty_app, "inspection_id", "recovered") == [("V1", None)]


@pytest.mark.parametrize("method", ["PATCH", "DELETE", "POST", "file"])
def test_undo_is_refused_until_later_writes_are_undone(empty_app, http, method):
    import_id = empty_app.import_records("inspections", [ROW])["import_id"]
    if method == "file":
        empty_app.import_records("inspections", [ROW])
    elif method == "POST":
        post_json(http, "/v1/inspections", **ROW)
    else:
        http.request(method, URL, json={"recovered": 5}).raise_for_status()
    later_id = get_last_import_id(http)
    response = http.post(f"/v1/imports/{import_id}/undo")
    assert response.status_code == 409
    assert f"Undo these first: {later_id}." in response.json()["detail"]
    for undone_id in (later_id, import_id):
        empty_app.run_command("imports", "undo", undone_id)
    assert http.get(f"{URL}/history").status_code == 404


def test_undo_is_refused_where_photos_were_added(empty_app, http):
    import_id = empty_app.import_records("inspections", [ROW])["import_id"]
    queued = http.post(f"/v1/imports/{import_id}/undo")
    http.post(f"{URL}/photos", files={"file": PNG}).raise_for_status()
    response = http.post(f"/v1/imports/{import_id}/undo")
    assert response.status_code == 409
    assert "photos were added to its inspections V1. Void" in response.json()["detail"]
    assert empty_app.run_job(queued)["error"]["status"] == 409
    assert len(http.get(f"{URL}/photos").json()) == 1


def test_undo_is_refused_where_the_restored_key_is_taken(empty_app, http):
    http.delete(f"/v1/inspections/{post_json(http, '/v1/inspections', **INSPECTION)['id']}")
    voiding_id = get_last_import_id(http)
    other = post_json(http, "/v1/inspections", **INSPECTION | {"outcome": "clean"})
    assert f"same key as inspection {other['id']}" in empty_app.run_failing_command(
        "imports", "undo", voiding_id
    )


def test_undo_of_a_post_enqueues_a_voided_event(empty_app, http):
    subscribe_webhook(empty_app, "outcome.voided")
    post_json(http, "/v1/inspections", **ROW)
    empty_app.run_command("imports", "undo", get_last_import_id(http))
    assert list_events(empty_app, "inspection_id") == [("outcome.voided", "V1")]


def test_undo_of_a_correction_stored_by_the_release(create_database, tmp_path):
    with create_database() as database:
        restored_app = AppHarness(database, tmp_path)
        restored_app.run_command("restore", Path(__file__).parents[2] / "release/v0_1/backup.dump")
        http = restored_app.http
        recent = http.get("/v1/inspections").json()["items"]
        (corrected,) = (row for row in recent if row["notes"] == "Intact")
        original, correction = get_history(http, corrected["id"])
        assert "Undo these first" in restored_app.run_failing_command(
            "imports", "undo", original["import_id"]
        )
        restored_app.run_command("imports", "undo", correction["import_id"])
        assert get_history(http, corrected["id"]) == [original | {"current": True}]
        assert http.get(f"/v1/inspections/{corrected['id']}").json()["outcome"] == "ntl"
