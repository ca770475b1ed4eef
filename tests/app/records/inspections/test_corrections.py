"""Correcting and voiding inspections by PATCH, PUT and DELETE."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest

from app.records.common.data_version import get_data_version
from tests.app.fieldwork import (
    PNG,
    build_inspection,
    create_inspector_client,
    insert_draft_campaign,
    post_json,
)
from tests.app.harness import wait_until
from tests.app.locks import lock_tables
from tests.app.records.inspections.helpers import (
    INSPECTION,
    get_history,
    list_events,
    list_inspections,
    subscribe_webhook,
)

URL = "/v1/inspections/V1"


def get_inspections_version(harness, before):
    with harness.database.snapshot() as snapshot:
        return get_data_version(snapshot, "inspections", before=before)


@pytest.mark.parametrize("media_type", ["application/json", "application/merge-patch+json"])
def test_patch_keeps_absent_fields_and_clears_null_ones(http, media_type):
    fields = {"inspection_id": "V1", "notes": "Cable", "inspector": "Ana", "seal": "cut", "amps": 3}
    original = post_json(http, "/v1/inspections", **INSPECTION, **fields, utility="gas")
    patch = {"recovered": 120.5, "notes": None, "seal": None, "floor": 2}
    for _ in range(2):
        response = http.patch(URL, json=patch, headers={"Content-Type": media_type})
    expected = original | patch
    del expected["seal"]
    assert response.json() == http.get(URL).json() == expected
    assert [version["visit"] for version in get_history(http, "V1")] == [original, expected]


def test_put_replaces_every_field(http):
    post_json(http, "/v1/inspections", **INSPECTION, inspection_id="V1", notes="Cable", seal="cut")
    replaced = http.put(URL, json=INSPECTION).json()
    assert (replaced["notes"], "seal" in replaced, replaced["inspection_id"]) == (None, False, "V1")


def test_patch_does_not_store_the_type_derived_from_a_finding(http):
    post_json(http, "/v1/inspections", **INSPECTION, inspection_id="V1", finding="voltage bridge")
    assert http.patch(URL, json={"recovered": 5}).json()["ntl_type"] == "BM"
    assert http.patch(URL, json={"outcome": "clean"}).json()["ntl_type"] is None


@pytest.mark.parametrize(
    ("patch", "status", "message"),
    [
        ({"outcome": None}, 422, "outcome: is required"),
        ({"outcome": "clean"}, 422, "Clear ntl_type"),
        ({"inspected_on": "2999-01-01"}, 422, "is in the future"),
        ({"customer_id": "009"}, 422, "not a known customer"),
        ({"inspection_id": "V2"}, 409, "another inspection has this inspection_id"),
    ],
)
def test_invalid_patch_changes_nothing(http, patch, status, message):
    original = post_json(http, "/v1/inspections", **INSPECTION, inspection_id="V1", ntl_type="MT")
    post_json(http, "/v1/inspections", **INSPECTION, inspection_id="V2")
    response = http.patch(URL, json=patch)
    assert response.status_code == status
    assert message in response.json()["detail"]
    assert [version["visit"] for version in get_history(http, "V1")] == [original]


def test_inspector_patches_only_their_own_and_cannot_void(empty_app, http):
    ana = create_inspector_client(empty_app, "ana")
    ben = create_inspector_client(empty_app, "ben")
    campaign = insert_draft_campaign(empty_app, [{"customer_id": "008"}])
    post_json(http, f"{campaign}/approve")
    post_json(http, f"{campaign}/assign", inspectors=["ben"])
    post_json(ana, "/v1/inspections", **build_inspection("007", "ntl", inspection_id="V1"))
    post_json(http, "/v1/inspections", **build_inspection("008", "ntl", inspection_id="V2"))
    assert ana.patch(URL, json={"notes": "Cable"}).status_code == 200
    assert ben.patch(URL, json={}).status_code == 403
    assert ana.patch(URL, json={"customer_id": "008"}).status_code == 403
    assert ana.patch("/v1/inspections/V2", json={"customer_id": "007"}).status_code == 403
    assert ana.delete(URL).status_code == 403
    for key, expected in (("V1", [200, 403]), ("V2", [403, 403])):
        http.delete(f"/v1/inspections/{key}").raise_for_status()
        responses = (client.get(f"/v1/inspections/{key}/history") for client in (ana, ben))
        assert [response.status_code for response in responses] == expected


@pytest.mark.parametrize("method", ["PUT", "PATCH"])
def test_simultaneous_corrections_both_succeed(empty_app, http, method):
    post_json(http, "/v1/inspections", **INSPECTION, inspection_id="V1")
    blocked = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    with ThreadPoolExecutor(2) as pool, lock_tables(empty_app.database, "imports"):
        futures = []
        for change in ({"notes": "Cable"}, {"recovered": 7}):
            futures.append(pool.submit(http.request, method, URL, json=INSPECTION | change))
            wait_until(lambda: empty_app.count_rows(blocked) == len(futures))
    assert [future.result().status_code for future in futures] == [200, 200]
    history = [
        (version["visit"]["notes"], version["visit"]["recovered"])
        for version in get_history(http, "V1")
    ]
    assert history == [(None, None), ("Cable", None), ("Cable" if method == "PATCH" else None, 7)]


def test_moving_or_voiding_invalidates_the_earlier_day(empty_app, http):
    post_json(http, "/v1/inspections", **INSPECTION, inspection_id="V1")
    data_versions = [get_inspections_version(empty_app, date(2024, 4, 1))]
    for day in ("2024-06-01", "2024-03-01"):
        http.patch(URL, json={"inspected_on": day}).raise_for_status()
        data_versions.append(get_inspections_version(empty_app, date(2024, 4, 1)))
    http.delete(URL).raise_for_status()
    data_versions.append(get_inspections_version(empty_app, date(2024, 4, 1)))
    assert data_versions == [1, 2, 3, 4]


def test_voided_inspection_counts_nowhere_but_keeps_its_history_and_photos(empty_app, http):
    campaign = insert_draft_campaign(empty_app, [{"customer_id": "007"}])
    post_json(http, "/v1/tips", customer_id="007", note="Cable")
    subscribe_webhook(empty_app, "outcome.corrected", "outcome.voided")
    original = post_json(
        http, "/v1/inspections", **build_inspection("007", "ntl", inspection_id="V1")
    )
    photo = http.post(f"{URL}/photos", files={"file": PNG}).json()
    http.patch(URL, json={"recovered": 9})
    assert http.get("/v1/tips").json()["items"] == []

    response = http.delete(URL)
    assert (response.status_code, response.content) == (204, b"")
    assert (
        list_inspections(empty_app, "outcome") == http.get("/v1/inspections").json()["items"] == []
    )
    assert http.get(f"{campaign}/leads").json()[0]["state"] == "unassigned"
    assert len(http.get("/v1/tips").json()["items"]) == 1
    for response in (http.get(URL), http.patch(URL, json={}), http.delete(URL)):
        assert (response.status_code, "is voided" in response.text) == (404, True)

    history = get_history(http, original["id"])
    assert [
        (version["visit"]["recovered"], version["current"], version["voided"])
        for version in history
    ] == [
        (None, False, False),
        (9, False, False),
        (9, False, True),
    ]
    assert empty_app.export_table("export", "inspections", history=True)["recovered"].to_list() == [
        None,
        9,
    ]
    assert http.get(f"{URL}/photos").json() == [photo]
    assert http.get(f"/v1/photos/{photo['id']}").content == PNG
    assert list_events(empty_app, "recovered") == [("outcome.corrected", 9), ("outcome.voided", 9)]
    (entry,) = empty_app.run_command("audit", action="DELETE /v1/inspections/{key}")["items"]
    assert original["id"] in str(entry)


@pytest.mark.parametrize("row", [INSPECTION, INSPECTION | {"inspection_id": "V1"}])
def test_repeat_does_not_revive_a_voided_inspection(empty_app, http, row):
    url = f"/v1/inspections/{post_json(http, '/v1/inspections', **row)['id']}"
    http.patch(url, json={"inspected_on": "2024-03-15"}).raise_for_status()
    http.delete(url).raise_for_status()
    # The customer's only utility is known only now.
    empty_app.import_records("customers", "customer_id,utility\n007,gas")

    response = http.post("/v1/inspections", json=row)
    assert (response.status_code, "voided" in response.text) == (409, True)
    for result in (
        http.post("/v1/inspections", json=[row]).json(),
        empty_app.import_records("inspections", [row]),
        empty_app.import_records("inspections", [row], update=True),
    ):
        assert (result["unchanged"], "voided" in result["notes"][0]) == (1, True)
    assert list_inspections(empty_app, "outcome") == []


def test_voiding_frees_the_day_but_not_the_inspection_id(empty_app, http):
    for row in (INSPECTION, INSPECTION | {"inspection_id": "V1"}):
        http.delete(f"/v1/inspections/{post_json(http, '/v1/inspections', **row)['id']}")
    with_recovery = empty_app.write_input_file([INSPECTION | {"recovered": 5}])
    assert "voided inspection" in empty_app.run_failing_command(
        "import", "inspections", with_recovery, update=True
    )
    clean = INSPECTION | {"outcome": "clean"}
    response = http.post("/v1/inspections", json=clean | {"inspection_id": "V1"})
    assert (response.status_code, "voided inspection" in response.text) == (409, True)
    assert http.post("/v1/inspections", json=clean).status_code == 201


def test_original_delivery_is_a_repeat_after_a_correction(empty_app, http):
    rows = [INSPECTION | {"inspection_id": "V1"}, INSPECTION | {"customer_id": "008"}]
    empty_app.import_records("inspections", rows)
    for stored in http.get("/v1/inspections").json()["items"]:
        http.patch(f"/v1/inspections/{stored['id']}", json={"inspected_on": "2024-03-15"})
    assert empty_app.import_records("inspections", rows[::-1])["unchanged"] == 2
    assert [http.post("/v1/inspections", json=row).status_code for row in rows] == [409, 409]
    assert list_inspections(empty_app, "inspected_on") == [(date(2024, 3, 15),)] * 2


def test_voided_presumption_is_not_made_again(empty_app, http):
    empty_app.import_records("cases", "customer_id,inspected_on\n007,2024-01-05", others="clean")
    (presumed,) = http.get("/v1/inspections?customer_id=008").json()["items"]
    http.delete(f"/v1/inspections/{presumed['id']}").raise_for_status()
    empty_app.import_records("cases", "customer_id,inspected_on\n007,2024-02-05", others="clean")
    assert list_inspections(empty_app, "customer_id") == [("007",)] * 2
