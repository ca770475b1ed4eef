"""The change feeds of inspections and leads, through the API and the commands."""

from datetime import date

import pytest
from sqlalchemy import text

from app.ingestion.inspections import post_inspection
from app.records.changes.feed_cursors import FeedCursor
from app.records.inspections.schemas import Inspection
from app.worker.retention import delete_expired_data
from tests.app.fieldwork import build_inspection, insert_draft_campaign, post_json
from tests.app.harness import AppHarness


class FeedClient:
    """A client that polls the feed at `path`."""

    def __init__(self, http, path="/v1/inspections", **parameters):
        self.http, self.path, self.parameters = http, path, parameters
        response = http.get(path, params=parameters).raise_for_status()
        self.cursor = response.headers.get("change-cursor") or response.json()["change_cursor"]

    def get_response(self):
        return self.http.get(self.path, params=self.parameters | {"changed_after": self.cursor})

    def poll(self, *fields):
        """Return `fields` of the changed items, and the tombstones."""
        page = self.get_response().raise_for_status().json()
        self.cursor = page["change_cursor"]
        return [tuple(item[name] for name in fields) for item in page["items"]], page["deleted"]


@pytest.fixture
def app(empty_app):
    regions = {"a": "North", "b": "North", "c": "South"}
    rows = [{"customer_id": name, "region": region} for name, region in regions.items()]
    empty_app.http.post("/v1/customers", json=rows).raise_for_status()
    return empty_app


def post_visit(client, customer_id, key, outcome="ntl", **fields):
    body = build_inspection(customer_id, outcome, inspection_id=key, **fields)
    return post_json(client, "/v1/inspections", **body)["id"]


def execute_sql(app, statement):
    with app.database.transaction() as connection:
        connection.execute(text(statement))


def test_feed_has_the_correction_and_the_late_commit_that_since_misses(app):
    post_visit(app.http, "a", "old", day="2024-01-01")
    post_visit(app.http, "a", "untouched", day="2024-01-02")
    feed = FeedClient(app.http)
    with app.database.transaction() as connection:
        late = Inspection(**build_inspection("b", "clean", date(2024, 2, 1), inspection_id="late"))
        post_inspection(connection, late, "billing")
        app.http.patch("/v1/inspections/old", json={"recovered": 70}).raise_for_status()
        assert feed.poll("inspection_id", "recovered") == ([("old", 70)], [])
    assert app.http.get("/v1/inspections?since=2025-01-01").json()["items"] == []
    assert feed.poll("inspection_id") == ([("late",)], [])
    assert feed.poll("inspection_id") == ([], [])


def test_feed_reports_review_voiding_undo_and_erasure(app):
    feed = FeedClient(app.http)
    pending_feed = FeedClient(app.http, review_status="pending")
    inspector = app.create_client("inspector")
    assert FeedClient(app.create_client("viewer")).poll() == ([], [])
    assert inspector.get(feed.path, params={"changed_after": feed.cursor}).status_code == 403
    visit_id = post_visit(inspector, "unknown", "v")
    assert feed.poll("review_status") == pending_feed.poll("review_status") == ([("pending",)], [])

    post_json(app.http, "/v1/inspections/v/accept", customer_id="a")
    tombstone = {"id": visit_id, "inspection_id": "v"}
    assert feed.poll("customer_id", "review_status") == ([("a", "accepted")], [])
    assert pending_feed.poll() == ([], [tombstone | {"cause": "unmatched"}])

    app.http.delete("/v1/inspections/v").raise_for_status()
    assert feed.poll() == ([], [tombstone | {"cause": "voided"}])
    voiding = app.http.get("/v1/inspections/v/history").json()[-1]
    app.run_command("imports", "undo", voiding["import_id"])
    assert feed.poll("id") == ([(visit_id,)], [])

    app.run_command("customer", "erase", "a", yes=True)
    assert feed.poll() == ([], [{"id": visit_id, "inspection_id": None, "cause": "deleted"}])


def test_feed_reports_settings_that_apply_on_reading(app):
    campaign = insert_draft_campaign(app, [{"customer_id": "a"}, {"customer_id": "b"}])
    post_visit(app.http, "a", "typed", finding="Code 7", seal=5)
    feed, lead_feed = FeedClient(app.http), FeedClient(app.http, f"{campaign}/leads")
    app.http.put("/v1/findings/code 7", json={"ntl_type": "MT"}).raise_for_status()
    assert feed.poll("ntl_type") == lead_feed.poll("ntl_type") == ([("MT",)], [])
    post_visit(app.http, "b", "widening", seal=7.5)
    assert sorted(repr(seal) for (seal,) in feed.poll("seal")[0]) == ["5.0", "7.5"]


def test_command_pages_through_an_import_and_its_undo(app):
    def read_pages(option, cursor, **options):
        pages = []
        while not pages or (cursor := pages[-1]["next_cursor"]):
            position = {option: cursor} if cursor else {}
            pages.append(app.run_command("changes", "inspections", **position, **options))
        return pages

    start = app.run_command("changes", "inspections")["change_cursor"]
    rows = [build_inspection("a", "clean", inspection_id=f"k{index}") for index in range(1100)]
    import_id = app.import_records("inspections", rows)["import_id"]
    pages = read_pages("changed_after", start, limit=600)
    ids = [item["id"] for page in pages for item in page["items"]]
    assert ([len(page["items"]) for page in pages], len(set(ids))) == ([600, 500], 1100)
    (filtered,) = read_pages("changed_after", start, limit=1, outcome="ntl")
    assert (filtered["items"], filtered["deleted"]) == ([], [])

    first = app.run_command("changes", "inspections", limit=1)
    app.run_command("imports", "undo", import_id)
    last = app.run_command("changes", "inspections", cursor=first["next_cursor"])
    (page,) = read_pages("changed_after", last["change_cursor"], limit=2000)
    assert {tombstone["id"] for tombstone in page["deleted"]} == set(ids)


def test_lead_feed_follows_derived_states(app):
    campaign = insert_draft_campaign(app, [{"customer_id": name} for name in "abc"])
    app.create_client("inspector", "ana")
    post_json(app.http, f"{campaign}/approve")
    feed = FeedClient(app.http, f"{campaign}/leads")
    ana_feed = FeedClient(app.http, f"{campaign}/leads", inspector="ana", limit=5)
    post_json(app.http, f"{campaign}/assign", inspectors=["ana"], customers=["a"])
    assert feed.poll("rank", "state") == ana_feed.poll("rank", "state") == ([(1, "assigned")], [])
    post_visit(app.http, "a", "v")
    assert feed.poll("rank", "state") == ([(1, "done")], [])
    post_json(app.http, f"{campaign}/remove", customers=["b"], reason="Demolished")
    assert feed.poll("rank", "state") == ([(2, "removed")], [])
    post_json(app.http, f"{campaign}/close")
    assert (3, "unvisited") in feed.poll("rank", "state")[0]

    # A later campaign takes over the attribution of an inspection, and its deletion returns it.
    insert_draft_campaign(app, [{"customer_id": "c"}])
    post_visit(app.http, "c", "late")
    assert feed.poll("rank", "state") == ([(3, "unvisited")], [])
    other_feed = FeedClient(app.http, "/v1/campaigns/2/leads")
    execute_sql(app, "DELETE FROM campaigns WHERE id = 2")
    assert feed.poll("rank", "state") == ([(3, "done")], [])
    assert other_feed.get_response().status_code == 404

    app.run_command("customer", "erase", "a", yes=True)
    page = app.run_command("changes", "leads", 1, changed_after=feed.cursor)
    ((customer_id, cause),) = [(row["customer_id"], row["removal_cause"]) for row in page["items"]]
    assert (customer_id != "a", cause) == (True, "erased")
    assert {"campaign_id": 1, "rank": 1} in ana_feed.poll()[1]


def test_regional_feed_has_nothing_of_another_region(app):
    north = app.create_client("analyst", regions=["North"])
    feed = FeedClient(north)
    visit_id = post_visit(app.http, "a", "own")
    post_visit(app.http, "c", "other")
    post_visit(app.create_client("inspector", "south", ["South"]), "unknown", "pending")
    post_json(app.http, "/v1/inspections/pending/reject")
    app.http.delete("/v1/inspections/other").raise_for_status()
    post_json(app.http, "/v1/customers", customer_id="new", region="North")
    assert feed.poll("inspection_id") == ([("own",)], [])
    app.http.patch("/v1/inspections/own", json={"customer_id": "c"}).raise_for_status()
    assert feed.poll() == ([], [{"id": visit_id, "inspection_id": None, "cause": "deleted"}])

    response = app.http.get(feed.path, params={"changed_after": feed.cursor})
    assert "other regions" in response.json()["detail"]
    app.http.patch("/v1/customers/c", json={"region": "North"}).raise_for_status()
    assert "entered or left your regions" in feed.get_response().json()["detail"]
    assert FeedClient(north).poll() == ([], [])


def test_malformed_expired_and_restored_cursors_are_refused(app, create_database, tmp_path):
    expired_feed = FeedClient(app.http)
    start = FeedCursor.decode(expired_feed.cursor).start
    without_position = FeedCursor(start=start, end=start).encode()
    for cursor in ("", "2025-01-01", "é", expired_feed.cursor[:-8], without_position):
        response = app.http.get("/v1/inspections", params={"changed_after": cursor})
        assert (response.status_code, "change_cursor" in response.text) == (422, True), cursor

    post_visit(app.http, "a", "old")
    feed = FeedClient(app.http)
    execute_sql(app, "UPDATE feed_log SET created_at = now() - interval '91 days'")
    post_visit(app.http, "b", "new")
    with app.database.transaction() as connection:
        delete_expired_data(connection)
    assert app.count_rows("feed_log") == 2
    response = expired_feed.get_response()
    assert (response.status_code, "Start again" in response.json()["detail"]) == (410, True)
    assert feed.poll("inspection_id") == ([("new",)], [])

    app.run_command("backup", out=tmp_path / "backup")
    with create_database() as database:
        restored = AppHarness(database, tmp_path)
        restored.run_command("restore", tmp_path / "backup")
        error = restored.run_failing_command("changes", "inspections", changed_after=feed.cursor)
        assert "before a restore" in error
        assert FeedClient(restored.http).poll() == ([], [])
