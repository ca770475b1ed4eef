"""Neither an erasure nor an integrator's request lifts a do-not-visit entry."""

from datetime import timedelta

import pytest

from app.campaigns.targeting import service
from tests.app.fieldwork import TODAY, TOMORROW, insert_draft_campaign
from tests.app.operations.helpers import (
    erase_and_reimport,
    list_exemptions,
    search_database,
)

NEXT_WEEK = str(TODAY + timedelta(7))


def test_erased_customer_is_blocked_when_sent_again(empty_app):
    empty_app.import_records("customers", "customer_id\nC-threat\nC-other")
    empty_app.run_command("do-not-visit", "add", "C-threat", reason="Pulled a knife")
    empty_app.run_command("customer", "erase", "C-threat", yes=True)
    assert not any(search_database(empty_app, -1, "C-threat", "knife").values())
    assert list_exemptions(empty_app) == {}

    reading = {"customer_id": "C-threat", "period_end": "2024-01-31", "consumption": 1}
    empty_app.http.post("/v1/readings", json=reading).raise_for_status()
    assert list_exemptions(empty_app) == {"C-threat": None}
    assert "their data was erased" in empty_app.http.get("/console/customer?id=C-threat").text
    insert_draft_campaign(empty_app, [{"customer_id": "C-threat"}, {"customer_id": "C-other"}])
    with empty_app.database.transaction() as connection:
        service.withdraw_exempt_leads(connection)
    leads = empty_app.http.get("/v1/campaigns/1/leads").json()
    assert [lead["state"] for lead in leads] == ["removed", "unassigned"]


def test_block_keeps_its_until_across_erasures(empty_app, monkeypatch):
    empty_app.import_records("customers", "customer_id\ndated\nexpired\nunlisted")
    empty_app.run_command("do-not-visit", "add", "dated", reason="Ill", until=TODAY)
    empty_app.run_command(
        "do-not-visit", "add", "expired", reason="Ill", until=TODAY - timedelta(1)
    )
    erase_and_reimport(empty_app, "dated", "expired", "unlisted")
    erase_and_reimport(empty_app, "dated")
    assert list_exemptions(empty_app) == {"dated": str(TODAY)}
    assert empty_app.count_rows("do_not_visit") == 1
    monkeypatch.setattr(service, "get_today", lambda: TOMORROW)
    assert list_exemptions(empty_app) == {}


def test_analyst_lifts_or_shortens_a_block(empty_app):
    empty_app.import_records("customers", "customer_id\nabsent\nlifted\nshortened")
    empty_app.run_command("do-not-visit", "add", "absent", "lifted", "shortened", reason="Threats")
    empty_app.run_command("customer", "erase", "absent", yes=True)
    erase_and_reimport(empty_app, "lifted", "shortened")
    analyst = empty_app.create_client("analyst")
    for customer_id in ("absent", "lifted"):
        statuses = [analyst.delete(f"/v1/do-not-visit/{customer_id}").status_code for _ in range(2)]
        assert statuses == [204, 404]
    entry = {"customer_id": "shortened", "reason": "Settled", "until": NEXT_WEEK}
    analyst.post("/v1/do-not-visit", json=entry).raise_for_status()

    erase_and_reimport(empty_app, "lifted", "shortened")
    empty_app.import_records("customers", "customer_id\nabsent")
    assert list_exemptions(empty_app) == {"shortened": NEXT_WEEK}


@pytest.mark.parametrize(
    ("stored_until", "posted_untils", "expected_until", "expected_reason"),
    [
        (None, ["2020-01-01"], None, "Threats"),
        (NEXT_WEEK, [str(TOMORROW)], NEXT_WEEK, "Threats"),
        (NEXT_WEEK, [NEXT_WEEK], NEXT_WEEK, "Posted"),
        (NEXT_WEEK, [None, "2020-01-01"], None, "Posted"),
    ],
)
def test_integrator_only_extends_an_entry(
    empty_app, stored_until, posted_untils, expected_until, expected_reason
):
    empty_app.import_records("customers", "customer_id\n007\n008")
    stored = {"customer_id": "007", "reason": "Threats", "until": stored_until}
    empty_app.http.post("/v1/do-not-visit", json=stored).raise_for_status()
    new = {"customer_id": "008", "reason": "Ill", "until": None}
    posted = [stored | {"reason": "Posted", "until": until} for until in posted_untils]
    empty_app.create_client("integrator").post(
        "/v1/do-not-visit", json=[*posted, new]
    ).raise_for_status()
    expected = stored | {"reason": expected_reason, "until": expected_until}
    entries = empty_app.run_command("do-not-visit", "list")
    assert sorted(entries, key=lambda entry: entry["customer_id"]) == [expected, new]
