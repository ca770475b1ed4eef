"""Which region a customer is in, and what viewers and regional callers do across the boundary."""

from contextlib import closing
from datetime import date

import polars as pl
import pytest
from sqlalchemy import select

from app.core.errors import ForbiddenError
from app.core.settings import Settings
from app.db.database import Database, metadata
from app.modeling.scoring import service as scoring
from app.modeling.scoring.schemas import ScoringOptions
from app.modeling.training.registry import OutdatedModelError
from app.platform.auth.scopes import CallerScope
from app.records.aggregate_cache import summaries
from app.records.erasures.service import record_erasure
from tests.app.fieldwork import PNG, build_inspection, insert_draft_campaign, post_json


@pytest.fixture
def north(empty_app):
    """An analyst of North. The customers N and S have their records in North and South."""
    customers = [{"customer_id": "N", "region": "NORTH"}, {"customer_id": "S", "region": "South"}]
    empty_app.http.post("/v1/customers", json=customers).raise_for_status()
    return empty_app.create_client("analyst", regions=["north"])


def list_customer_ids(client):
    return {row["customer_id"] for row in client.get("/v1/customers").json()["items"]}


def test_keys_take_regions_with_any_role_but_admin(empty_app):
    key = empty_app.run_command(
        "keys",
        "create",
        "--region=South",
        "--region= North",
        "--region=south",
        name="a",
        role="viewer",
    )
    assert key["regions"] == ["North", "South"]
    error = empty_app.run_failing_command("keys", "create", name="b", role="admin", region="North")
    assert "admin cannot be limited" in error
    for regions in ([], [" "]):
        body = {"name": "c", "role": "analyst", "regions": regions}
        assert empty_app.http.post("/v1/keys", json=body).status_code == 422


def test_customer_is_in_the_region_of_all_current_records(empty_app, north):
    for customer in (
        {"customer_id": "none"},
        {"customer_id": "prefix", "region": "North East"},
        {"customer_id": "odd", "region": "a.'%:b|.*"},
        {"customer_id": "gas-only", "utility": "gas", "region": "North"},
        {"customer_id": "split", "region": "North"},
        {"customer_id": "split", "utility": "gas", "region": "South"},
        {"customer_id": "N", "region": "South", "valid_from": "2020-01-01"},
        {"customer_id": "N", "region": "North", "valid_from": "2021-01-01"},
    ):
        post_json(empty_app.http, "/v1/customers", **customer)
    assert list_customer_ids(north) == {"N", "gas-only"}
    both = empty_app.create_client("viewer", regions=["North", "South", "A.'%:B|.*"])
    assert list_customer_ids(both) == {"N", "S", "gas-only", "split", "odd"}


def test_records_follow_a_customer_who_moves(empty_app, north):
    post_json(north, "/v1/inspections", **build_inspection("N", "ntl", inspection_id="1"))
    photo_path = (
        f"/v1/photos/{north.post('/v1/inspections/1/photos', files={'file': PNG}).json()['id']}"
    )
    path = insert_draft_campaign(empty_app, [{"customer_id": "N"}], request={"region": ["North"]})
    for change in ({"region": "South"}, {"region": None}, {"utility": "gas", "region": "South"}):
        assert north.patch("/v1/customers/N", json=change).status_code == 403
    assert north.patch("/v1/customers/N", json={"new_column": 1}).status_code == 403
    assert list_customer_ids(north) == {"N"}

    empty_app.http.patch("/v1/customers/N", json={"region": "South"}).raise_for_status()
    south = empty_app.create_client("viewer", regions=["South"])
    for url in ("/v1/customers/N", "/v1/inspections/1", photo_path):
        assert [client.get(url).status_code for client in (north, south)] == [404, 200]
    assert north.get(f"{path}/leads").json() == []
    post_json(north, f"{path}/close")
    assert empty_app.count_rows("leads WHERE held") == 0


def test_outcomes_never_reach_another_region(empty_app, north):
    inspector = empty_app.create_client("inspector", regions=["North"])
    for customer_id in ("S", "unknown"):
        outcome = post_json(inspector, "/v1/inspections", **build_inspection(customer_id, "ntl"))
        assert outcome["review_status"] == "pending"
        assert (
            north.get(f"/v1/inspections/{outcome['id']}").json()["review_reason"]
            == "unknown_customer"
        )
        assert north.post(f"/v1/inspections/{outcome['id']}/accept").status_code == 409
    other_inspection = post_json(
        empty_app.http, "/v1/inspections", **build_inspection("S", "clean", inspection_id="1")
    )
    clash = north.post("/v1/inspections", json=build_inspection("N", "ntl", inspection_id="1"))
    assert (clash.status_code, other_inspection["id"] in clash.text) == (409, False)
    post_json(north, "/v1/inspections", **build_inspection("N", "ntl", inspection_id="2"))
    assert north.patch("/v1/inspections/2", json={"customer_id": "S"}).status_code == 422
    assert empty_app.count_rows("inspections WHERE customer_id = 'S'") == 1


def test_shared_campaign_is_assigned_by_region_and_closed_by_the_head_office(empty_app, north):
    for name in ("North", "South"):
        empty_app.create_client("inspector", name, [name])
    path = insert_draft_campaign(empty_app, [{"customer_id": "S"}, {"customer_id": "N"}])
    assert [north.post(f"{path}/{action}").status_code for action in ("approve", "close")] == [
        403
    ] * 2
    campaign = north.get(path).json()
    assert (campaign["size"], campaign["counts"]) == (1, None)
    post_json(empty_app.http, f"{path}/approve")
    wrong = empty_app.http.post(
        f"{path}/assign", json={"inspectors": ["North"], "customers": ["S"]}
    )
    assert "outside the regions" in wrong.json()["detail"]
    leads = post_json(empty_app.http, f"{path}/assign", inspectors=["North", "South"])
    assert {lead["customer_id"]: lead["inspector"] for lead in leads} == {
        "N": "North",
        "S": "South",
    }


def test_viewer_sees_no_informant_or_erasure_and_starts_no_training(empty_app, north, monkeypatch):
    lead = {"customer_id": "N", "source": "tip", "why": "A tip: says\nInformant"}
    path = insert_draft_campaign(empty_app, [lead])
    post_json(empty_app.http, "/v1/tips", customer_id="N", note="Informant")
    post_json(empty_app.http, "/v1/customers/S/erase")
    with empty_app.database.transaction() as connection:
        record_erasure(connection, "returned", date.max)
    post_json(empty_app.http, "/v1/customers", customer_id="returned", region="North")
    assert "erased" in north.get("/v1/do-not-visit").text
    assert "Informant" in north.get(f"{path}/report").text

    def raise_outdated(*arguments):
        raise OutdatedModelError("Outdated.")

    monkeypatch.setattr(scoring, "_explain_customer", raise_outdated)
    for regions in (None, ["North"]):
        viewer = empty_app.create_client("viewer", regions=regions)
        for url in (f"{path}/report", "/console/campaigns/1", "/console/customer?id=N"):
            assert "Informant" not in viewer.get(url).raise_for_status().text
        assert "erased" not in viewer.get("/v1/do-not-visit").text
        assert viewer.get("/v1/jobs").json()["items"] == []
        assert viewer.get("/v1/customers/N/score").status_code == 409
    assert empty_app.count_rows("jobs") == 1


def test_regional_connection_cannot_use_data_of_the_whole_base(empty_app):
    scope = CallerScope(("North",), is_viewer=False)
    refused_names = set()
    with empty_app.database.with_scope(scope).snapshot() as snapshot:
        for name, table in metadata.tables.items():
            try:
                snapshot.execute(select(table))
            except ForbiddenError:
                refused_names.add(name)
        with pytest.raises(ForbiddenError):
            snapshot.execute(summaries.insert())
    # A new table is refused, and so fails this test until its rule has been considered.
    assert refused_names == {
        *("summaries", "population_snapshots", "population_segments", "supplies", "evaluations"),
        *("models", "model_boosters", "mappings", "schedules", "import_rejects"),
    }


def test_scores_and_campaigns_use_the_statistics_of_all_regions(trained_app):
    customers = trained_app.export_table("export", "customers")
    customer_id, region = customers.select("customer_id", "region").row(0)
    own_ids = set(customers.filter(pl.col("region") == region)["customer_id"])
    contractor = trained_app.create_client("analyst", regions=[region.upper()])
    # The contractor goes first, so theirs are the requests that fill the caches.
    score = contractor.get(f"/v1/customers/{customer_id}/score").json()
    query = {"id": customer_id, "utility": "electricity"}
    path = "/console/parts/timeline"
    timeline = contractor.get(path, params=query).raise_for_status().text
    assert timeline == trained_app.http.get(path, params=query).text
    assert (
        "/console/models"
        not in contractor.get("/console/parts/score", params=query).raise_for_status().text
    )
    uncached = Database(trained_app.database.url)
    with uncached.transaction() as connection:
        connection.execute(summaries.delete())
    with closing(uncached):
        expected = scoring.score_customer(uncached, Settings(), customer_id, ScoringOptions())
    assert score == expected.model_dump(mode="json")

    job = trained_app.run_job(contractor.post("/v1/campaigns", json={"size": 5}))
    result = contractor.get(f"/v1/jobs/{job['id']}").json()["result"]
    path = f"/v1/campaigns/{result['campaign_id']}"
    report = contractor.get(f"{path}/report").json()
    assert len({lead["customer_id"] for lead in report["leads"]} & own_ids) == 5
    assert 0 < report["counts"]["matching"] <= len(own_ids)
    assert trained_app.count_rows(f"score_runs WHERE customers = {customers.height}") == 1
    groups = contractor.get(f"{path}/results", params={"by": "region"}).json()["by"]["groups"]
    all_groups = trained_app.http.get(f"{path}/results?by=region").json()["by"]["groups"]
    assert groups == [group for group in all_groups if group["group"] == region] != all_groups
    for body in ({"as_of": "2024-06-01"}, {"unattended": True}, {"quotas": {"elsewhere": 1}}):
        assert contractor.post("/v1/campaigns", json={"size": 5} | body).status_code == 403
