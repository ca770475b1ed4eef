"""The results page, and the form of prices by tariff."""

from playwright.sync_api import expect

from tests.app.fieldwork import build_inspection, insert_draft_campaign
from tests.app.web.console.browser import (
    assert_accessible,
    assert_markup_escaped,
    build_markup_payload,
    follow_link,
    press_and_navigate,
)


def test_tariff_price_entered_by_keyboard_reaches_the_results(
    empty_app, empty_app_url, browser_sessions
):
    premises = {"region": build_markup_payload("North"), "tariff": "2.0 TD"}
    empty_app.import_records("customers", [{"customer_id": name, **premises} for name in "abc"])
    insert_draft_campaign(
        empty_app, [{"customer_id": name, "customer": premises} for name in "abc"]
    )
    inspections = [
        build_inspection("a", "ntl", recovered=1000),
        build_inspection("b", "ntl", billed_amount=300, case_status="paid"),
        build_inspection("c", "clean"),
    ]
    empty_app.http.post("/v1/inspections", json=inspections).raise_for_status()
    prices = {"price": 0.2, "visit_cost": 10, "tariff_prices": {"2.0TD": 0.5}}
    empty_app.http.put("/v1/prices/electricity", json=prices).raise_for_status()

    page = browser_sessions.sign_in("Olga", "analyst", empty_app, empty_app_url)
    follow_link(page, "Rules")
    expect(page.get_by_text("No customer has the tariff 2.0TD.")).to_be_visible()
    page.get_by_label("2.0TD").clear()
    page.get_by_label("2.0 TD").press_sequentially("0.4")
    press_and_navigate(page.get_by_label("2.0 TD"))
    expect(page.get_by_text("No customer has the tariff")).to_have_count(0)

    press_and_navigate(page.get_by_role("link", name="Results", exact=True))
    page.get_by_label("Group by").press("r")
    press_and_navigate(page.get_by_role("button", name="Show results"))
    expect(page.get_by_role("row").filter(has_text="North").get_by_role("cell")).to_contain_text(
        ["North", "3", "3", "2", "67% (21% to 94%)", "1,000", "300", "400", "30", "670"]
    )
    assert_markup_escaped(page, "North")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as CSV").press("Enter")
    assert download.value.path().read_text("utf-8-sig").startswith("region,visits,")
    page.set_viewport_size({"width": 360, "height": 740})
    assert_accessible(page)
