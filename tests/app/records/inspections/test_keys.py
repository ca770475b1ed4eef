"""The utility and the access that identify an inspection without an `inspection_id`."""

from datetime import date

import pytest

from app.records.inspections.utility_inference import infer_utilities
from tests.app.fieldwork import (
    build_inspection,
    create_inspector_client,
    insert_draft_campaign,
    post_json,
)
from tests.app.records.inspections.helpers import INSPECTION, list_inspections


def create_gas_campaign(harness):
    return insert_draft_campaign(harness, [{"customer_id": "007", "utility": "gas"}], utility="gas")


def write_rows(harness, method, rows):
    if method == "file":
        harness.import_records("inspections", rows)
    elif method == "list":
        harness.http.post("/v1/inspections", json=rows).raise_for_status()
    elif method == "files":
        for row in rows:
            harness.import_records("inspections", [row])
    else:
        for row in rows:
            post_json(harness.http, "/v1/inspections", **row)


@pytest.mark.parametrize("method", ["file", "list", "posts"])
def test_campaign_gives_the_utility_unless_it_is_a_label(empty_app, http, method):
    campaign = create_gas_campaign(empty_app)
    rows = [
        build_inspection("007", "ntl", campaign_id="1"),
        # The whitespace keeps a single post out of the batched path.
        build_inspection("008", "ntl", campaign_id=" 1"),
        INSPECTION | {"campaign_id": "spring"},
        INSPECTION | {"customer_id": "008", "campaign_id": "1", "utility": "water"},
    ]
    for _ in range(2):
        write_rows(empty_app, method, rows)
    assert list_inspections(empty_app, "customer_id", "utility") == [
        ("007", "electricity"),
        ("007", "gas"),
        ("008", "gas"),
        ("008", "water"),
    ]
    assert http.get(f"{campaign}/leads").json()[0]["outcome"] == "ntl"


@pytest.mark.parametrize("method", ["PUT", "PATCH", "update"])
def test_correction_takes_the_campaigns_utility(empty_app, http, method):
    create_gas_campaign(empty_app)
    post_json(http, "/v1/inspections", **INSPECTION, inspection_id="V1")
    if method == "update":
        empty_app.import_records("inspections", "inspection_id,campaign_id\nV1,1", update=True)
    else:
        body = {"campaign_id": 1} | (INSPECTION if method == "PUT" else {})
        http.request(method, "/v1/inspections/V1", json=body).raise_for_status()
    assert list_inspections(empty_app, "utility") == [("gas",)]
    patch = {"campaign_id": None, "inspected_on": "2024-03-15"}
    assert http.patch("/v1/inspections/V1", json=patch).json()["utility"] == "gas"


def test_label_stays_a_repeat_after_a_campaign_gets_that_id(empty_app, http):
    rows = [INSPECTION | {"campaign_id": "1"}]
    empty_app.import_records("inspections", rows)
    create_gas_campaign(empty_app)
    assert empty_app.import_records("inspections", rows)["unchanged"] == 1
    assert list_inspections(empty_app, "utility") == [("electricity",)]


def test_campaign_utility_applies_to_the_inspector_check(empty_app, http):
    ana = create_inspector_client(empty_app, "ana")
    create_inspector_client(empty_app, "ben")
    campaigns = (
        create_gas_campaign(empty_app),
        insert_draft_campaign(empty_app, [{"customer_id": "007"}]),
    )
    for campaign, name in zip(campaigns, ["ana", "ben"], strict=True):
        post_json(http, f"{campaign}/approve")
        post_json(http, f"{campaign}/assign", inspectors=[name])
    assert (
        post_json(ana, "/v1/inspections", **build_inspection("007", "ntl", campaign_id=1))[
            "utility"
        ]
        == "gas"
    )


@pytest.mark.parametrize("method", ["file", "files", "list", "posts"])
@pytest.mark.parametrize("order", [1, -1], ids=["no_access first", "no_access last"])
def test_no_access_and_access_on_one_day_are_both_kept(empty_app, http, method, order):
    campaign = insert_draft_campaign(empty_app, [{"customer_id": "007"}, {"customer_id": "008"}])
    rows = [
        *(build_inspection("007", "no_access"), build_inspection("007", "ntl")),
        *(build_inspection("008", "no_access"), build_inspection("008", "vacant")),
    ]
    for _ in range(2):
        write_rows(empty_app, method, rows[::order])
    assert list_inspections(empty_app, "customer_id", "outcome") == [
        (row["customer_id"], row["outcome"]) for row in rows
    ]
    leads = http.get(f"{campaign}/leads").json()
    assert [(lead["outcome"], lead["state"], lead["visits"]) for lead in leads] == [
        ("ntl", "done", 2),
        ("vacant", "done", 2),
    ]


def test_repeat_returns_the_stored_inspection_and_another_outcome_conflicts(empty_app, http):
    bodies = [INSPECTION | {"outcome": "no_access"}, INSPECTION]
    created = [post_json(http, "/v1/inspections", **body) for body in bodies]
    assert [post_json(http, "/v1/inspections", **body) for body in bodies] == created
    assert http.post("/v1/inspections", json=INSPECTION | {"outcome": "vacant"}).status_code == 409
    assert list_inspections(empty_app, "inspected_on") == [(date(2024, 3, 14),)] * 2


def test_utility_inference_is_not_quadratic_for_a_large_repeat(empty_app):
    row_count = 40_000
    lines = (f"{number},2024-03-14,ntl" for number in range(row_count))
    empty_app.import_records("inspections", "\n".join(["customer_id,inspected_on,outcome", *lines]))
    rows = [(number + 1, date(2024, 3, 14), None, None) for number in range(row_count)]
    with empty_app.database.transaction() as connection:
        connection.exec_driver_sql("SET LOCAL statement_timeout = '10s'")
        assert set(infer_utilities(connection, rows)) == {("electricity", "default")}
