"""The office's pages for schedules, rules, outcomes, tips and statuses, driven by keyboard."""

import pytest
from playwright.sync_api import expect

from app.core.settings import Settings
from app.reporting.rule_names import CATEGORY_NAMES, RULE_DESCRIPTIONS, RULE_NAMES
from app.web.console.schedules import Recurrence, parse_recurrence
from app.worker.runner import run_queued_job
from models.features.categories import CATEGORIES
from tests.app.fieldwork import (
    build_inspection,
    create_inspector_client,
    insert_draft_campaign,
    post_json,
)
from tests.app.web.console.browser import PHONE, assert_accessible, create_session_client


def activate(page, name, scope=None, *, navigates=True):
    """Press Enter on the first button or link called `name`."""
    scope = scope or page.locator("body")
    buttons, links = (scope.get_by_role(role, name=name, exact=True) for role in ("button", "link"))
    if navigates:
        with page.expect_navigation():
            buttons.or_(links).first.press("Enter")
    else:
        buttons.first.press("Enter")


def fill_fields(scope, values):
    for label, value in values.items():
        scope.get_by_label(label).fill(value)


def assert_conflict_shown(page, browser_sessions):
    expect(page.get_by_role("alert")).to_contain_text("exists. Edit it")
    assert ["409" in error for error in browser_sessions.errors] == [True]
    browser_sessions.errors.clear()


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("5 3 * * *", Recurrence("daily", "03:05")),
        ("0  22 * * fri", Recurrence("weekly", "22:00", "FRI")),
        ("0 3 * * 0", Recurrence("weekly", weekday="SUN")),
        ("0 3 * * 1", Recurrence("weekly", weekday="MON")),
        ("0 3 15 * *", Recurrence("monthly", month_day=15)),
        *(
            (cron, Recurrence("custom"))
            for cron in ("0 3 31 * *", "0 3 1 * MON", "0 3 * * 1-5", "0 3 * * 5L", "0 0 3 * * *")
        ),
    ],
)
def test_parse_recurrence(cron, expected):
    assert parse_recurrence(cron) == expected


@pytest.mark.slow
def test_schedules_and_rules_are_edited_without_losing_fields(
    empty_app, empty_app_url, browser_sessions
):
    http = empty_app.http
    options = {"size": 9, "budget": 500, "quotas": {"north": 3}, "where": ["meter_type != a;b"]}
    definition = {"kind": "campaign", "cron": "0 3 * * 1-5", "request": options}
    stored = http.put("/v1/schedules/north", json=definition).json()
    page = browser_sessions.sign_in("Olga", "analyst", empty_app, empty_app_url)
    activate(page, "Schedules")
    activate(page, "Edit")
    fill_fields(page, {"Number of leads": "20", "Budget": ""})
    assert_accessible(page)
    activate(page, "Save schedule")
    edited = http.get("/v1/schedules/north").json()
    assert edited == stored | {"request": stored["request"] | {"size": 20, "budget": None}}

    page.goto("/console/schedule?kind=scoring")
    page.get_by_label("Repeat").press("ArrowDown")
    fill_fields(page, {"Schedule name": "north", "Time of day": "06:30"})
    page.get_by_role("textbox", name="Day of the month").fill("15")
    activate(page, "Save schedule", navigates=False)
    assert_conflict_shown(page, browser_sessions)
    page.get_by_label("Schedule name").fill("scores")
    activate(page, "Save schedule")
    scores = page.get_by_role("article").filter(has_text="scores")
    expect(scores).to_contain_text("Every month: day 15 at 06:30")
    activate(page, "Pause", scores)
    activate(page, "Run now", scores)
    schedule = http.get("/v1/schedules/scores").json()
    assert (schedule["cron"], schedule["next_run_at"]) == ("30 6 15 * *", None)
    run_queued_job(empty_app.database, Settings(), schedule["last_job"]["id"])
    activate(page, "Resume", scores)
    error = http.get("/v1/schedules/scores").json()["last_job"]["error"]["detail"]
    expect(scores).to_contain_text(error[:30])
    assert_accessible(page)
    activate(page, "Delete", scores)
    assert [schedule["name"] for schedule in http.get("/v1/schedules").json()] == ["north"]

    rule = {
        "name": "every field",
        "description": 'A "real" <drop>',
        "enabled": False,
        "categories": ["consumption_drop", "low_consumption", "customer.income"],
        "families": ["consumption", "meter"],
        "features": ["step_down", "use_1m"],
        "per": "use_12m",
        "at_least": 0,
        "at_most": 0.5,
        "also": [{"feature": "use_3m", "per": "use_6m", "at_least": None, "at_most": 0}],
    }
    post_json(http, "/v1/oracle/rules", **rule)
    page.goto("/console/rule")
    page.get_by_label("Rule name").fill("every field")
    page.get_by_label("Earlier visits").press("Space")
    activate(page, "Save rule", navigates=False)
    assert_conflict_shown(page, browser_sessions)
    activate(page, "Rules")
    row = page.get_by_role("article").filter(has_text="every field")
    expect(row).to_contain_text("All of these must hold")
    expect(row).to_contain_text("The feature's family is Consumption or Meter")
    expect(row).to_contain_text("The feature is step_down or use_1m")
    activate(page, "Edit", row)
    activate(page, "Remove", navigates=False)
    activate(page, "Add a condition", navigates=False)
    page.keyboard.insert_text("use_lifetime")
    page.keyboard.press("Tab")
    page.keyboard.insert_text("1,5")
    assert_accessible(page)
    activate(page, "Save rule")
    activate(page, "Enable", row)
    condition = {"feature": "use_lifetime", "per": None, "at_least": 1.5, "at_most": None}
    changes = {"enabled": True, "features": ["use_1m"], "also": [*rule["also"], condition]}
    assert rule | changes in http.get("/v1/oracle/rules").json()


@pytest.mark.slow
def test_outcomes_are_matched_recorded_and_corrected_on_a_phone(
    empty_app, empty_app_url, browser_sessions
):
    http = empty_app.http
    empty_app.import_records(
        "customers",
        "customer_id,address,latitude,longitude,contract_status\n"
        "A,1 Mill Road,40.0001,-3,Z9\nB,2 Mill Road,40.0005,-3,Z9\n",
    )
    site = {"site_address": "2 Mill Road", "site_latitude": 40, "site_longitude": -3}
    found = build_inspection("unknown", "ntl", ntl_type="BM", meter_id="M77", **site)
    found = post_json(create_inspector_client(empty_app, "ana"), "/v1/inspections", **found)
    url = f"/v1/inspections/{found['id']}"
    page = browser_sessions.sign_in("Olga", "analyst", empty_app, empty_app_url, PHONE)
    page.goto("/console/review")
    assert_accessible(page)
    activate(page, "Match to a customer")
    expect(page.locator("#matching h3")).to_have_text(["B", "A"])
    expect(page.locator("#matching")).to_contain_text("56 m away")
    assert_accessible(page)
    activate(page, "Accept for this customer")

    page.goto("/console/outcomes?lacks_recovery=true&since=&outcome=")
    assert_accessible(page)
    page.get_by_label("Recovered, in kWh").fill("3100,5")
    activate(page, "Save")
    expect(page.get_by_text("No outcome matches")).to_be_visible()
    page.goto(f"/console/outcomes/{found['id']}")
    # The form must not revert a field that was changed after the page loaded.
    http.patch(url, json={"notes": "Rebilled"}).raise_for_status()
    page.get_by_role("combobox", name="Outcome").press("v")
    activate(page, "Save correction")
    expected = {"customer_id": "B", "outcome": "vacant", "ntl_type": None}
    assert http.get(url).json().items() >= (expected | {"notes": "Rebilled"}).items()
    assert_accessible(page)
    activate(page, "Void outcome")
    history = page.locator("section", has=page.get_by_role("heading", name="History"))
    expect(history.locator("h3")).to_contain_text(
        ["Voided", "Corrected", "Corrected", "Corrected", "Accepted", "Recorded"]
    )
    expect(history).to_contain_text("Loss found → Vacant")
    expect(history).to_contain_text("3,100.5")

    page.goto("/console/outcomes/new?customer_id=A")
    page.get_by_role("combobox", name="Outcome").press("l")
    page.get_by_label("Recovered, in kWh").fill("80")
    assert_accessible(page)
    activate(page, "Save outcome")
    assert [row["recovered"] for row in http.get("/v1/inspections").json()["items"]] == [80]

    page.goto("/console/customers?q=2+mill")
    assert_accessible(page)
    activate(page, "B")
    page.get_by_text("Add a tip").press("Enter")
    page.get_by_label("What was reported").fill("A cable")
    activate(page, "Save tip")
    page.get_by_text("Put on the list").press("Enter")
    page.get_by_label("Why not to visit").fill("Threats")
    assert_accessible(page)
    activate(page, "Save do-not-visit entry")
    for path, text, button in [
        ("tips", "A cable", "Delete tip"),
        ("do-not-visit", "Threats", "Allow visits"),
        ("statuses", "Not classified", "Count as inactive"),
    ]:
        page.goto(f"/console/{path}")
        expect(page.get_by_role("article")).to_contain_text(text)
        assert_accessible(page)
        activate(page, button)
    assert (
        http.get("/v1/tips").json()["items"] == http.get("/v1/do-not-visit").json()["items"] == []
    )
    assert {"status": "Z9", "active": False} in http.get("/v1/statuses").json()


def test_customer_page_explains_leads_and_hides_tips_from_viewers(empty_app):
    empty_app.import_records("customers", "customer_id\nA\nB")
    lead = {"customer_id": "A", "source": "unsupervised", "why": "Number 1 by rules of thumb"}
    insert_draft_campaign(empty_app, [lead, {"customer_id": "B", "source": "random"}])
    post_json(empty_app.http, "/v1/tips", customer_id="A", note="From the neighbour")
    viewer = create_session_client(empty_app, "viewer")
    ranked, sampled = (viewer.get(f"/console/customer?id={name}").text for name in "AB")
    assert lead["why"] in ranked
    assert "Ranked by points for signs of a loss" in ranked
    assert "Random sample" in sampled
    assert "From the neighbour" not in ranked
    assert "POST /v1/" not in ranked


def test_rule_whose_family_excludes_its_feature_is_refused(empty_app):
    rule = {"name": "never", "families": ["meter"], "features": ["step_down"]}
    response = empty_app.http.post("/v1/oracle/rules", json=rule)
    assert response.status_code == 422
    assert "the family 'consumption'" in response.json()["detail"]


def test_default_rules_and_categories_have_display_names(empty_app):
    rules = empty_app.http.get("/v1/oracle/rules").json()
    assert {rule["name"] for rule in rules} == set(RULE_NAMES)
    assert {rule["description"] for rule in rules} - {None} == set(RULE_DESCRIPTIONS)
    assert set(CATEGORY_NAMES) == set(CATEGORIES)
