"""Campaign transitions, lead removal, outcome attribution, corrections and photos."""

from datetime import timedelta

import pytest
from sqlalchemy import select

from app.campaigns.tables import leads
from app.records.inspections.photos import MAX_PHOTO_BYTES
from tests.app.fieldwork import (
    PNG,
    TODAY,
    build_inspection,
    create_inspector_client,
    insert_draft_campaign,
    post_json,
)


@pytest.fixture
def campaign_url(empty_app):
    """Create a draft with the leads a, b and c. The customer d is not a lead."""
    empty_app.http.post("/v1/customers", json=[{"customer_id": name} for name in "abcd"])
    return insert_draft_campaign(empty_app, [{"customer_id": name} for name in "abc"])


@pytest.fixture
def assigned_inspectors(empty_app, campaign_url):
    """Return clients of ana, who has the lead a, and ben, who has b."""
    clients = create_inspector_client(empty_app, "ana"), create_inspector_client(empty_app, "ben")
    post_json(empty_app.http, f"{campaign_url}/approve")
    for name in ("ana", "ben"):
        post_json(empty_app.http, f"{campaign_url}/assign", inspectors=[name], customers=[name[0]])
    return clients


def list_outcomes(empty_app, campaign_url):
    return [lead["outcome"] for lead in empty_app.http.get(f"{campaign_url}/leads").json()]


def test_invalid_transition_reports_its_cause(empty_app, campaign_url):
    create_inspector_client(empty_app, "ana")
    assert "approve first" in empty_app.run_failing_command(
        "campaign", "assign", 1, inspector="ana"
    )
    assert empty_app.create_client("integrator").post(f"{campaign_url}/approve").status_code == 403
    assert "name" in empty_app.run_failing_command("campaign", "approve", 1, by=" ")
    approved = empty_app.run_command("campaign", "approve", 1, by="Eva")
    assert (approved["approved_by"], bool(approved["approved_at"])) == ("Eva", True)
    assert "'anna'" in empty_app.run_failing_command("campaign", "assign", 1, inspector="anna")
    assert "none of its leads is assigned" in empty_app.run_failing_command("campaign", "days", 1)
    assert len(empty_app.run_command("campaign", "assign", 1, inspector="ana")) == 3
    days = empty_app.run_command(
        "campaign", "days", 1, stops=2, first_day="2030-01-04", skip_weekends=True
    )
    assert [lead["day"] for lead in days] == ["2030-01-04", "2030-01-04", "2030-01-07"]
    assert "already in the field" in empty_app.run_failing_command(
        "campaign", "approve", 1, by="Eva"
    )
    empty_app.run_command("campaign", "close", 1)
    for step in ("approve", "days", "close"):
        response = empty_app.http.post(f"{campaign_url}/{step}")
        assert (response.status_code, "it is closed" in response.text) == (409, True)


def test_removal_releases_only_leads_without_an_outcome(empty_app, campaign_url):
    post_json(empty_app.http, "/v1/inspections", **build_inspection("a", "clean"))
    assert "has an outcome" in empty_app.run_failing_command(
        "campaign", "remove", 1, customer="a", reason="x"
    )
    assert "not a lead" in empty_app.run_failing_command(
        "campaign", "remove", 1, customer="d", reason="x"
    )
    assert "reason" in empty_app.run_failing_command(
        "campaign", "remove", 1, customer="b", reason=" "
    )
    empty_app.run_command("campaign", "remove", 1, customer="b", reason="Demolished")
    with empty_app.database.snapshot() as snapshot:
        assert snapshot.scalars(select(leads.c.held).order_by("rank")).all() == [True, False, True]
    post_json(empty_app.http, "/v1/inspections", **build_inspection("b", "ntl"))
    assert list_outcomes(empty_app, campaign_url) == ["clean", None, None]


def test_inspector_cannot_read_or_decide_another_inspectors_lead(
    empty_app, campaign_url, assigned_inspectors
):
    ana, ben = assigned_inspectors
    (stop,) = create_inspector_client(empty_app, "ana").get("/v1/my/leads").json()["stops"]
    assert stop["customer_id"] == "a"
    assert not {"score", "probability", "rank", "source"} & stop.keys()
    ben_inspection = post_json(ben, "/v1/inspections", **build_inspection("b", "clean"))
    outcome = build_inspection("b", "ntl", "2020-01-01", campaign_id="other")
    assert post_json(ana, "/v1/inspections", **outcome)["review_status"] == "pending"
    assert (
        ana.put(
            f"/v1/inspections/{ben_inspection['id']}", json=build_inspection("d", "ntl")
        ).status_code
        == 403
    )
    ana_inspection = post_json(ana, "/v1/inspections", **build_inspection("d", "ntl"))
    assert (
        ana.put(
            f"/v1/inspections/{ana_inspection['id']}", json=build_inspection("b", "ntl")
        ).status_code
        == 403
    )
    responses = [
        ana.post("/v1/inspections", json=build_inspection("c", "vacant")) for _ in range(2)
    ]
    assert [response.status_code for response in responses] == [201, 200]
    post_json(empty_app.http, f"{campaign_url}/close")
    assert (
        post_json(ben, "/v1/inspections", **build_inspection("a", "ntl"))["review_status"]
        == "pending"
    )
    assert list_outcomes(empty_app, campaign_url) == [None, "clean", "vacant"]


def test_inspection_is_attributed_to_one_campaign(empty_app, campaign_url, assigned_inspectors):
    first = post_json(empty_app.http, "/v1/inspections", **build_inspection("a", "clean"))
    post_json(empty_app.http, f"{campaign_url}/close")
    second = insert_draft_campaign(empty_app, [{"customer_id": name} for name in "abd"])
    empty_app.http.put(f"/v1/inspections/{first['id']}", json=build_inspection("a", "ntl"))
    empty_app.import_records(
        "inspections",
        [build_inspection("b", "clean"), build_inspection("c", "vacant", TODAY - timedelta(1))],
    )
    post_json(empty_app.http, f"{second}/close")
    post_json(empty_app.http, "/v1/inspections", **build_inspection("d", "ntl"))
    assert list_outcomes(empty_app, campaign_url) == ["ntl", None, "vacant"]
    assert list_outcomes(empty_app, second) == [None, "clean", None]


def test_correction_keeps_history_and_photos(empty_app, assigned_inspectors):
    ana, ben = assigned_inspectors
    inspection = post_json(ana, "/v1/inspections", **build_inspection("a", "ntl"))
    url = f"/v1/inspections/{inspection['id']}"
    ana.post(f"{url}/photos", files={"file": PNG})
    for _ in range(2):
        empty_app.http.put(url, json=build_inspection("a", "clean", notes="Wrong flat"))
    history = ana.get(f"{url}/history").json()
    versions = [
        (version["visit"]["outcome"], version["recorded_by"], version["current"])
        for version in history
    ]
    assert versions == [("ntl", "ana", False), ("clean", "admin", True)]
    assert history[0]["recorded_at"] < history[1]["recorded_at"]
    assert len(ana.get(f"{url}/photos").json()) == 1
    assert ben.get(f"{url}/history").status_code == 403


def test_photos_are_validated_deduplicated_and_private(empty_app, assigned_inspectors):
    ana, ben = assigned_inspectors
    post_json(ana, "/v1/inspections", **build_inspection("a", "ntl", inspection_id="V/1"))

    def post_photo(content, client=ana):
        return client.post(
            "/v1/inspections/V/1/photos", files={"file": ("a.jpg", content, "image/jpeg")}
        )

    first, repeat = post_photo(PNG), post_photo(PNG)
    assert (first.status_code, repeat.status_code, first.json()) == (201, 200, repeat.json())
    assert post_photo(b"RIFF\n\0\0\0WEBPVP8 ").json()["media_type"] == "image/webp"
    rejected = (
        post_photo(b"<svg/>"),
        post_photo(b""),
        post_photo(PNG + bytes(MAX_PHOTO_BYTES)),
        post_photo(PNG, ben),
    )
    assert [response.status_code for response in rejected] == [422, 422, 413, 403]
    url = f"/v1/photos/{first.json()['id']}"
    headers = ana.get(url).headers
    assert (headers["content-type"], headers["x-content-type-options"]) == ("image/png", "nosniff")
    assert ben.get(url).status_code == 403


def test_lead_pages_add_up_to_the_filtered_list(empty_app, campaign_url):
    def get_leads(**params):
        return empty_app.http.get(f"{campaign_url}/leads", params=params).json()

    first = get_leads(limit=2)
    second = get_leads(cursor=first["next_cursor"])
    assert (first["items"] + second["items"], second["next_cursor"]) == (get_leads(), None)
    assert [lead["customer_id"] for lead in first["items"]] == ["a", "b"]
    empty_page = get_leads(limit=2, inspector="nobody")
    assert (empty_page["items"], empty_page["next_cursor"]) == ([], None)
