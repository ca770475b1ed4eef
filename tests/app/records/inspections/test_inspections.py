"""Posting inspections: repeats, conflicts, default utilities and findings."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.app.records.inspections.helpers import INSPECTION


def list_stored(http):
    return http.get("/v1/inspections").json()["items"]


@pytest.mark.parametrize(
    "inspection", [INSPECTION, INSPECTION | {"inspection_id": "V/1", "minutes": 5}]
)
def test_post_is_idempotent_and_different_content_conflicts(http, inspection):
    bodies = (inspection, inspection, inspection | {"outcome": "clean"})
    first, repeat, conflict = (http.post("/v1/inspections", json=body) for body in bodies)
    assert (first.status_code, repeat.status_code, conflict.status_code) == (201, 200, 409)
    assert list_stored(http) == [first.json()] == [repeat.json()]


def test_inspections_with_distinct_ids_may_share_a_day(http):
    inspections = [INSPECTION | {"inspection_id": name} for name in "ab"]
    assert http.post("/v1/inspections", json=inspections).json()["accepted"] == 2


def test_list_with_a_conflict_stores_nothing(http):
    http.post("/v1/inspections", json=INSPECTION)
    inspections = [INSPECTION | {"inspected_on": "2024-05-01"}, INSPECTION | {"outcome": "clean"}]
    assert http.post("/v1/inspections", json=inspections).status_code == 409
    assert len(list_stored(http)) == 1


def test_concurrent_identical_posts_store_one_inspection(http):
    with ThreadPoolExecutor(6) as pool:
        responses = list(
            pool.map(lambda _: http.post("/v1/inspections", json=INSPECTION), range(6))
        )
    assert sorted(response.status_code for response in responses) == [200] * 5 + [201]
    assert len(list_stored(http)) == 1


def test_put_by_inspection_id_keeps_both_ids(http):
    first = http.post("/v1/inspections", json=INSPECTION | {"inspection_id": "V1"}).json()
    assert http.put("/v1/inspections/V1", json=INSPECTION | {"outcome": "clean"}).status_code == 200
    assert list_stored(http) == [first | {"outcome": "clean"}]
    assert http.put("/v1/inspections/V2", json=INSPECTION).status_code == 404


def test_put_accepts_an_edited_response_body(empty_app, http):
    edited = http.post("/v1/inspections", json=INSPECTION).json() | {"inspected_on": "2024-03-15"}
    http.put(f"/v1/inspections/{edited['id']}", json=edited)
    assert list_stored(http) == [edited]
    assert "id" not in empty_app.export_table("export", "inspections").columns


def test_put_with_a_key_conflict_changes_nothing(http):
    http.post("/v1/inspections", json=[INSPECTION, INSPECTION | {"inspected_on": "2024-05-01"}])
    before = list_stored(http)
    response = http.put(
        f"/v1/inspections/{before[0]['id']}", json=INSPECTION | {"outcome": "clean"}
    )
    assert response.status_code == 409
    assert list_stored(http) == before


def test_post_rejects_unknown_customer(http):
    response = http.post("/v1/inspections", json=INSPECTION | {"customer_id": "7"})
    assert response.status_code == 422
    assert "not a known customer" in response.json()["detail"]


@pytest.mark.parametrize("order", [1, -1], ids=["inspections last", "inspections first"])
def test_utility_defaults_to_sole_utility_else_electricity(empty_app, order):
    files = [
        ("customers", "customer_id,utility\n1,gas\n2,gas\n2,water\n3,\n4,\n"),
        ("readings", "customer_id,utility,period_end,consumption\n3,water,2024-01-31,1\n"),
        ("inspections", [INSPECTION | {"customer_id": number} for number in "1234"]),
    ]
    for record, rows in files[::order]:
        empty_app.import_records(record, rows)
    utilities = empty_app.export_table("export", "inspections").sort("customer_id")["utility"]
    assert utilities.to_list() == ["gas", "electricity", "water", "electricity"]
    assert empty_app.import_records(*files[2])["unchanged"] == 4


def test_findings_table_edits_apply_to_stored_inspections(empty_app, http):
    http.post("/v1/inspections", json=INSPECTION | {"finding": "Magnet  found."})
    types = [list_stored(http)[0]["ntl_type"]]
    empty_app.run_command("findings", "set", "magnet found", "MT")
    types.append(list_stored(http)[0]["ntl_type"])
    http.delete("/v1/findings/MAGNET FOUND")
    assert [*types, list_stored(http)[0]["ntl_type"]] == [None, "MT", None]


def test_stated_ntl_type_overrides_finding_and_clean_outcome_has_none(http):
    inspection = INSPECTION | {"finding": "voltage bridge"}
    changes = [{}, {"ntl_type": "FB"}, {"outcome": "clean"}]
    responses = [
        http.post("/v1/inspections", json=inspection | change | {"inspection_id": number})
        for number, change in enumerate(changes)
    ]
    assert [response.json()["ntl_type"] for response in responses] == ["BM", "FB", None]
