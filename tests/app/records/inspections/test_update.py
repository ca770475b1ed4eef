"""Merging rows into stored inspections with `import inspections --update`."""

import pytest

from tests.app.fieldwork import post_json
from tests.app.records.inspections.helpers import (
    INSPECTION,
    get_history,
    list_events,
    list_inspections,
    subscribe_webhook,
)

STORED_ROWS = """inspection_id,customer_id,inspected_on,outcome,utility,notes,seal,recovered
V1,007,2024-03-14,ntl,gas,Cable,cut,10
,007,2024-03-14,no_access,gas,,,
,008,2024-03-14,ntl,water,Magnet,whole,
"""


@pytest.fixture(autouse=True)
def import_stored_rows(empty_app, http):
    empty_app.import_records("inspections", STORED_ROWS)


def import_updates(harness, rows, **options):
    """Import `rows` with no limit on the rejects."""
    mapping = harness.write_mapping("max_rejected_share = 1")
    return harness.import_records("inspections", rows, update=True, mapping=mapping, **options)


def get_counts(result):
    return tuple(result[name] for name in ("accepted", "replaced", "unchanged", "rejected"))


@pytest.mark.parametrize(
    "rows",
    ["inspection_id,recovered\nV1,250", "customer_id,inspected_on,recovered\n007,2024-03-14,250"],
)
def test_final_recoveries_merge_with_history(empty_app, http, rows):
    original = http.get("/v1/inspections/V1").json()
    subscribe_webhook(empty_app, "outcome.corrected")
    for dry_run in (True, False):
        options = {"update": True, "dry_run": dry_run}
        upload = http.post(
            "/v1/imports/inspections", files={"file": ("a.csv", rows)}, params=options
        )
        result = empty_app.run_job(upload)["result"]
        assert (get_counts(result), result["changed"]) == ((0, 1, 0, 0), {"recovered": 1})
    history = get_history(http, "V1")
    assert [version["visit"] for version in history] == [original, original | {"recovered": 250}]
    assert list_events(empty_app, "recovered") == [("outcome.corrected", 250)]


def test_empty_cells_clear_and_complete_rows_are_added(empty_app):
    rows = """inspection_id,customer_id,inspected_on,outcome,utility,seal,recovered
V1,,,,,,20
,008,2024-03-14,,,whole,
V2,008,2024-05-02,clean,,,
V3,008,2024-05-03,,,,5
,008,2024-05-04,,,,5
"""
    result = import_updates(empty_app, rows)
    assert get_counts(result) == (1, 1, 1, 2)
    assert (result["changed"], result["cleared"]) == ({"recovered": 1}, {"seal": 1})
    assert [reject["row"] for reject in result["rejects"]] == [5, 6]
    assert result["rejects"][0]["cause"].endswith("as a new one without outcome")
    assert list_inspections(
        empty_app, "inspection_id", "utility", "notes", "seal", "recovered"
    ) == [
        (None, "gas", None, None, None),
        (None, "water", "Magnet", "whole", None),
        ("V1", "gas", "Cable", None, 20),
        ("V2", "electricity", None, None, None),
    ]


def test_json_file_tells_an_absent_field_from_null(empty_app):
    path = empty_app.directory / "rows.jsonl"
    path.write_text(
        '{"inspection_id": "V1", "notes": null}\n'
        '{"customer_id": "008", "inspected_on": "2024-03-14", "recovered": 4}\n'
    )
    assert get_counts(import_updates(empty_app, path)) == (0, 2, 0, 0)
    assert list_inspections(empty_app, "notes", "recovered") == [
        (None, None),
        (None, 10),
        ("Magnet", 4),
    ]


def test_ambiguous_and_invalid_rows_are_rejected(empty_app, http):
    post_json(http, "/v1/inspections", **INSPECTION | {"customer_id": "008", "utility": "gas"})
    post_json(
        http, "/v1/inspections", **INSPECTION | {"inspected_on": "2024-01-01"}, inspection_id="V2"
    )
    rows = """inspection_id,customer_id,inspected_on,ntl_type
V1,,,MT
,007,2024-03-14,BM
,008,2024-03-14,MT
V2,,,MT
,007,,MT
"""
    http.patch("/v1/inspections/V2", json={"outcome": "clean"})
    result = import_updates(empty_app, rows)
    assert get_counts(result) == (0, 0, 0, 5)
    causes = ["as row 3", "as row 2", "matches 2 inspections", "is not ntl", "matches no stored"]
    for reject, expected in zip(result["rejects"], causes, strict=True):
        assert expected in reject["cause"]


def test_repeated_update_does_not_revert_a_later_correction(empty_app, http):
    rows = "inspection_id,recovered\nV1,250\nV2,80"
    assert get_counts(import_updates(empty_app, rows)) == (0, 1, 0, 1)
    http.patch("/v1/inspections/V1", json={"recovered": 300})
    post_json(http, "/v1/inspections", **INSPECTION, inspection_id="V2")
    assert get_counts(import_updates(empty_app, rows)) == (0, 1, 1, 0)
    assert get_counts(import_updates(empty_app, rows)) == (0, 0, 2, 0)
    assert list_inspections(empty_app, "recovered")[-2:] == [(80,), (300,)]
