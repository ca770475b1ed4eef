"""The pages of cases."""

from playwright.sync_api import expect

from tests.app.campaigns.follow_up.cases import load_cases
from tests.app.web.console.browser import PHONE, assert_accessible, press_and_navigate


def test_lead_is_found_billed_and_put_in_a_campaign(empty_app, empty_app_url, browser_sessions):
    load_cases(empty_app)
    page = browser_sessions.sign_in("ana", "analyst", empty_app, empty_app_url, PHONE)
    page.goto("/console/cases")
    page.get_by_label("Only those to inspect again").press("Space")
    press_and_navigate(page.get_by_role("button", name="Filter"))
    expect(page.get_by_role("article")).to_have_count(2)
    assert_accessible(page)

    press_and_navigate(page.get_by_role("link", name="fell_again"))
    page.get_by_label("Case status").press("d")
    page.get_by_label("Billed amount").press_sequentially("1250.5")
    press_and_navigate(page.get_by_label("Billed amount"))
    stored = empty_app.http.get("/v1/inspections/fell_again").json()
    assert (stored["billed_amount"], stored["case_status"]) == (1250.5, "disputed")
    assert_accessible(page)

    page.goto("/console/cases?region=North")
    with page.expect_response("**/v1/campaigns") as response:
        page.get_by_role("button", name="Create a follow-up campaign").press("Enter")
    request = response.value.request.post_data_json
    assert response.value.status == 202
    assert (request["follow_up"], request["size"], request["region"]) == (True, 2, ["North"])
