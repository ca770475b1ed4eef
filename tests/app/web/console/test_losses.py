"""The page of the loss estimate."""

from playwright.sync_api import expect

from tests.app.reporting.uniform_base import import_uniform_base, insert_random_campaign
from tests.app.web.console.browser import PHONE, assert_accessible, wait_for_content


def test_page_shows_what_is_needed_and_then_the_estimate(
    empty_app, empty_app_url, browser_sessions
):
    import_uniform_base(empty_app)
    page = browser_sessions.sign_in("Olga", "analyst", empty_app, empty_app_url, PHONE)
    page.goto("/console/results")
    with page.expect_navigation():
        page.get_by_role("link", name="Loss estimate").press("Enter")
    expect(wait_for_content(page)).to_contain_text("It takes 100 random inspections")

    empty_app.run_command("prices", "set", price=0.2, visit_cost=30)
    insert_random_campaign(empty_app, "N", range(100), 10, no_access_count=3)
    page.reload()
    expect(wait_for_content(page)).to_contain_text("30,000 kWh")
    expect(page.get_by_role("row").filter(has_text="South")).to_contain_text("3,600")
    assert_accessible(page)
