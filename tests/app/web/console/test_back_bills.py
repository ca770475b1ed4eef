"""The pages of a back-bill and of its settings."""

from playwright.sync_api import expect

from tests.app.reporting.back_bills.records import load_loss
from tests.app.web.console.browser import (
    assert_accessible,
    assert_markup_escaped,
    build_markup_payload,
    follow_link,
    press_and_navigate,
)


def test_back_bill_is_set_up_recalculated_and_accepted(empty_app, empty_app_url, browser_sessions):
    loss = load_loss(empty_app.http)
    page = browser_sessions.sign_in("Olga", "analyst", empty_app, empty_app_url)
    page.goto("/console/back-bill-settings")
    page.get_by_label("Hours a day at contracted power").fill("6")
    press_and_navigate(page.get_by_role("button", name="Save settings", exact=True))
    assert_accessible(page)

    page.goto(f"/console/outcomes/{loss['id']}")
    follow_link(page, "Back-bill")
    press_and_navigate(page.get_by_role("button", name="Accept 1,200.00 kWh", exact=True))
    expect(page.locator("#acceptance")).to_contain_text("Olga accepted 1,200.00 kWh")

    page.get_by_label("First day of the loss").fill("2024-11-01")
    press_and_navigate(page.get_by_role("button", name="Recalculate", exact=True))
    press_and_navigate(
        page.get_by_role("link", name="Contracted power times hours a day", exact=True)
    )
    expect(page.locator("#acceptance")).to_contain_text("differs from the accepted one")
    page.get_by_label("Evidence for the onset").fill(build_markup_payload("evidence"))
    # 3 kW * 6 h * 61 days - 2 * 100 kWh.
    press_and_navigate(page.get_by_role("button", name="Accept 898.00 kWh", exact=True))
    assert empty_app.http.get("/v1/inspections/V1").json()["recovered"] == 898

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"/console/outcomes/{loss['id']}/back-bill")
    expect(page.get_by_role("heading", name="Unbilled energy: 898.00 kWh")).to_be_visible()
    page.get_by_text("The accepted calculation").press("Enter")
    assert_markup_escaped(page, "evidence")
    assert_accessible(page)
