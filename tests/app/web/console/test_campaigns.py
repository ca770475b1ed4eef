"""The campaign builder and a campaign's tabs, by keyboard and at both widths."""

from collections import Counter
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from app.core.settings import Settings
from app.worker.runner import run_queued_job
from tests.app.fieldwork import (
    TODAY,
    build_inspection,
    create_inspector_client,
    insert_draft_campaign,
    post_json,
)
from tests.app.web.console.browser import (
    DESKTOP,
    PHONE,
    assert_accessible,
    press_and_navigate,
    wait_for_content,
)


@pytest.mark.slow
def test_builder_takes_a_budget_and_quotas_and_keeps_them(
    trained_app, trained_app_url, browser_sessions
):
    trained_app.run_command("prices", "set", price=0.2, visit_cost=45.5)
    trained_app.run_command("score")
    page = browser_sessions.sign_in("Olga", "analyst", trained_app, trained_app_url, PHONE)
    page.goto("/console/campaigns/new")
    region_boxes = page.get_by_role("group", name="Region").get_by_role("checkbox")
    chosen = [region_boxes.nth(0), region_boxes.nth(1), page.get_by_label("domestic", exact=True)]
    for checkbox in chosen:
        checkbox.press("Space")
    regions = [checkbox.get_attribute("value") for checkbox in chosen[:2]]
    page.get_by_text("Quotas by region").press("Enter")
    quota = page.get_by_label(f"Quota for {regions[0]}")
    budget = page.get_by_label("Budget", exact=True)
    page.get_by_label("Leads", exact=True).clear()
    for field, text, expected in [
        (budget, "lots", "Budget: lots is not a number."),
        (budget, "227,5", "The campaign will have 5 leads."),
        (quota, "6", "limited to 5 leads, but its quotas ask for 6"),
        (quota, "4", "The campaign will have 5 leads."),
    ]:
        field.fill(text)
        expect(page.locator("aside").get_by_text(expected)).to_be_visible()
    assert_accessible(page)
    eligible_count = page.locator("#count .big").inner_text()

    with page.expect_response("**/v1/campaigns") as response:
        quota.press("Enter")
    run_queued_job(trained_app.database, Settings(), response.value.json()["id"])
    expect(page.get_by_text(f"5 of {eligible_count} eligible")).to_be_visible()
    leads = trained_app.http.get("/v1/campaigns/1/report").json()["leads"]
    assert Counter(lead["customer"]["region"] for lead in leads) == {regions[0]: 4, regions[1]: 1}

    page.go_back()
    for checkbox in chosen:
        expect(checkbox).to_be_checked()
    expect(quota).to_have_value("4")
    expect(budget).to_have_value("227,5")
    # The draft holds its five customers.
    remaining_count = int(eligible_count.replace(",", "")) - 5
    expect(page.locator("#count .big")).to_have_text(f"{remaining_count:,}")


def test_tabs_show_lead_states_and_move_and_print_leads(empty_app, empty_app_url, browser_sessions):
    http = empty_app.http
    http.post("/v1/customers", json=[{"customer_id": name} for name in "abcde"])
    for name in ("ana", "ben"):
        create_inspector_client(empty_app, name)
    older = insert_draft_campaign(empty_app, [{"customer_id": "c"}])
    post_json(http, f"{older}/remove", customers=["c"], reason="Building demolished")
    # The loss, b, has the position of a and c, so any order by rank would hide it.
    lead_rows = [
        {"customer_id": name, "customer": {"latitude": latitude, "longitude": 3}}
        for name, latitude in zip("abcde", (40, 40, 40, 40.1, 40.2), strict=True)
    ]
    url = insert_draft_campaign(empty_app, lead_rows)
    first_day = TODAY + timedelta(40)
    post_json(http, f"{url}/approve")
    post_json(http, f"{url}/assign", inspectors=["ana"])
    post_json(http, "/v1/inspections", **build_inspection("d", "clean"))
    post_json(http, f"{url}/days", stops=2, first_day=str(first_day))
    post_json(http, "/v1/inspections", **build_inspection("b", "ntl"))

    page = browser_sessions.sign_in("Olga", "analyst", empty_app, empty_app_url, PHONE)
    page.goto("/console/campaigns/2")
    leads = page.locator(".lead")
    expect(leads.nth(1)).to_contain_text(f"Visited on {TODAY.day} {TODAY:%b %Y}")
    expect(leads.nth(1)).not_to_contain_text("Planned")
    expect(leads.nth(2).locator(".note")).to_contain_text("Building demolished")
    leads.nth(4).locator("summary").press("Enter")
    leads.nth(4).get_by_label("Why remove it").fill("Flooded")
    leads.nth(4).get_by_label("The next campaign may select").press("Space")
    press_and_navigate(leads.nth(4).get_by_role("button", name="Remove lead"))
    expect(page.locator("header.top")).to_contain_text("1 more was removed")
    assert http.get(f"{url}/leads").json()[4]["removal_cause"] == "released"
    assert_accessible(page)

    tabs = page.get_by_role("navigation", name="Campaign")
    press_and_navigate(tabs.get_by_role("link", name="Inspectors"))
    assert_accessible(page)
    expected_ids = [
        lead["customer_id"]
        for lead in http.get(f"{url}/leads", params={"day": str(first_day)}).json()
        if lead["state"] == "planned"
    ]
    with page.expect_download() as download:
        page.get_by_role("group", name="ana").get_by_role("link").nth(1).press("Enter")
    assert download.value.url.endswith(f"inspector=ana&format=orders&day={first_day}")
    assert download.value.path().read_text().count("<article") == len(expected_ids) > 0
    page.get_by_label("Move the leads of").press("ArrowDown")
    page.get_by_role("group", name="Give them to").get_by_label("ben").press("Space")
    press_and_navigate(page.get_by_role("button", name="Move leads"))
    expect(page.get_by_role("group", name="ben")).to_contain_text("2 leads to visit")
    expect(page.get_by_role("group", name="ana")).to_have_count(0)

    page.set_viewport_size(DESKTOP)
    press_and_navigate(tabs.get_by_role("link", name="Map"))
    loss = page.get_by_role("button", name="2. b: Loss found")
    # A trial click fails if another marker covers this one.
    loss.click(trial=True)
    page.locator("#map").press("Tab")
    expect(loss).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="2. b")).to_be_focused()
    assert_accessible(page)
    page.keyboard.press("Escape")
    expect(loss).to_be_focused()
    page.get_by_role("checkbox", name="To visit").press("Space")
    expect(page.locator("#map .marker")).to_have_count(2)

    post_json(http, f"{url}/close")
    press_and_navigate(tabs.get_by_role("link", name="Leads"))
    expect(leads.nth(0)).to_contain_text("Not visited")
    expect(wait_for_content(page)).not_to_contain_text("Planned")
