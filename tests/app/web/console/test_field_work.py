"""An inspector's daily work: drafts, photos, corrections, finds off the list, and sign-outs."""

import re
from io import BytesIO

import pytest
import segno
from playwright.sync_api import expect

from app.core.clock import get_today
from tests.app.fieldwork import build_inspection, post_json
from tests.app.web.console.browser import (
    DESKTOP,
    assert_accessible,
    create_sign_in_link,
    enter_outcome,
)
from tests.app.web.console.field_app import (
    assert_only_errors,
    disconnect_page,
    list_inspections,
    locate_site,
    open_field_app,
    press_button,
)

IPHONE_USER_AGENT = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Safari/604.1"
STORE_RELEASED_ENTRY = """([visit, photo]) => new Promise((resolve) => {
  const request = indexedDB.open("meterhound", 1);
  request.onupgradeneeded = () => request.result
    .createObjectStore("outbox", { keyPath: "visit.inspection_id" })
    .put({ visit, photos: [new Uint8Array(photo).buffer], state: "waiting", saved: 1 });
  request.onsuccess = () => resolve();
})"""


def build_photo(color):
    content = BytesIO()
    segno.make(color).save(content, kind="png", dark=color)
    return {"name": f"{color}.png", "mimeType": "image/png", "buffer": content.getvalue()}


def list_photo_contents(harness, inspection):
    photos = harness.http.get(f"/v1/inspections/{inspection['id']}/photos").json()
    return [harness.http.get(f"/v1/photos/{photo['id']}").content for photo in photos]


def toggle_card(card):
    card.locator("summary").filter(visible=True).first.press("Enter")


def wait_until_sent(page):
    expect(page.get_by_role("status")).to_have_text("Nothing to send")


def save_form(card):
    press_button(card, "Save outcome")
    expect(card.locator("form")).to_have_count(0)


def test_draft_survives_a_reload_and_corrections_keep_the_offices(
    empty_app, empty_app_url, browser_sessions
):
    reading = {"customer_id": "A", "period_end": "2025-03-31", "meter_id": "M1", "index_end": 4321}
    post_json(empty_app.http, "/v1/customers", customer_id="A")
    empty_app.http.post("/v1/readings", json=[reading]).raise_for_status()
    page = open_field_app(empty_app, empty_app_url, browser_sessions, user_agent=IPHONE_USER_AGENT)
    stop = locate_site(page, "A")
    toggle_card(stop)
    expect(stop).to_contain_text("4321 on 31 Mar 2025")
    expect(stop.get_by_role("link")).to_have_attribute("href", re.compile("maps.apple.com"))
    expect(page.get_by_text("Add to Home Screen")).to_be_visible()
    expect(stop.get_by_label("Take a photo")).to_have_attribute("capture", "environment")
    stop.get_by_label("Loss found").press("Space")
    stop.get_by_label("Meter number").fill("M1")
    stop.get_by_label("Meter index").fill("4400,5")
    stop.get_by_label("Notes").press_sequentially("Seal cut")
    red, green, blue = map(build_photo, ("red", "green", "blue"))
    stop.get_by_label("Take a photo").set_input_files(red)
    stop.get_by_label("Choose photos").set_input_files([green, blue])
    expect(stop.locator("img[src^='data:']")).to_have_count(3)
    page.reload()
    toggle_card(stop)
    expect(stop.get_by_label("Notes")).to_have_value("Seal cut")
    press_button(stop, "Remove photo 2")
    expect(stop.locator("img")).to_have_count(2)
    assert_accessible(page)
    save_form(stop)
    expect(stop).to_contain_text("Loss found · sent")
    (inspection,) = list_inspections(empty_app)
    assert (inspection["meter_id"], inspection["meter_index"]) == ("M1", 4400.5)
    assert list_photo_contents(empty_app, inspection) == [red["buffer"], blue["buffer"]]

    url = f"/v1/inspections/{inspection['id']}"
    office_values = {"outcome": "inconclusive", "finding": "old seal", "recovered": 40}
    toggle_card(stop)
    stop.get_by_label("Notes").fill("Seal worn")
    press_button(stop, "Remove photo 1")
    empty_app.http.patch(url, json=office_values).raise_for_status()
    save_form(stop)
    expect(stop).to_contain_text("Inconclusive · sent")
    assert list_inspections(empty_app) == [inspection | office_values | {"notes": "Seal worn"}]
    assert list_photo_contents(empty_app, inspection) == [blue["buffer"]]

    for number, (choice, expected) in enumerate([("Keep the office's", 10), ("Send mine", 21)]):
        toggle_card(stop)
        expect(stop).to_contain_text("Recovery: 40 kWh")
        stop.get_by_label("Meter index").fill(str(20 + number))
        stop.get_by_label("Notes").fill(choice)
        empty_app.http.patch(url, json={"meter_index": 10 + number}).raise_for_status()
        save_form(stop)
        expect(page.get_by_role("alert")).to_contain_text(f"Index {10 + number}")
        press_button(page, choice)
        wait_until_sent(page)
        (resolved,) = list_inspections(empty_app)
        assert (resolved["meter_index"], resolved["notes"]) == (expected, choice)

    toggle_card(stop)
    stop.get_by_label("Notes").fill("New evidence")
    empty_app.http.delete(url).raise_for_status()
    save_form(stop)
    expect(page.get_by_role("alert")).to_contain_text("voided")
    assert_accessible(page)
    press_button(page, "Send as a new outcome")
    wait_until_sent(page)
    assert [row["notes"] for row in list_inspections(empty_app)] == ["New evidence"]


@pytest.mark.slow
def test_finds_off_the_list_and_changes_to_the_list(empty_app, empty_app_url, browser_sessions):
    position = {"latitude": 3.0002, "longitude": -46.6}
    options = {"geolocation": position, "permissions": ["geolocation"]}
    page = open_field_app(empty_app, empty_app_url, browser_sessions, DESKTOP, **options)
    page.clock.install()
    page.reload()
    search = page.locator("details", has=page.locator("#search"))
    toggle_card(search)
    page.get_by_label("Meter number or address").fill("rua nova")
    page.keyboard.press("Enter")
    expect(search.locator(".match")).to_have_count(3)
    press_button(page, "Near me")
    expect(search.locator(".match")).to_have_text([re.compile("Rua Nova 3.*22 m away")])
    assert_accessible(page)
    search.locator(".match").press("Enter")
    find = locate_site(page, "C")
    find.get_by_label("Loss found").press("Space")
    save_form(find)
    enter_outcome(locate_site(page, "A"), "No access", "Come after five")
    expect(locate_site(page, "A")).to_contain_text("No access · sent")

    empty_app.http.post("/v1/do-not-visit", json={"customer_id": "B", "reason": "Threats"})
    page.clock.fast_forward(20_000)
    expect(page.get_by_role("alert")).to_have_text(
        re.compile("Rua Nova 2Do not visit.*\n.*Threats")
    )
    expect(page.locator(".stop")).to_have_count(1)

    disconnect_page(page)
    page.clock.fast_forward("24:00:00")
    for path in ("/", "/console/sign-in"):
        page.goto(path)
        expect(page.get_by_text("This list is from an earlier day")).to_be_visible()
    press_button(page, "Understood")
    expect(page.get_by_role("alert")).to_have_count(0)
    revisit = locate_site(page, "A")
    toggle_card(revisit)
    expect(revisit.get_by_text("Come after five")).to_be_visible()
    expect(revisit.get_by_role("link")).to_have_attribute("href", re.compile("^geo:1.0"))
    revisit.get_by_label("All in order").press("Space")
    save_form(revisit)
    toggle_card(search)
    press_button(page, "Record unidentified premises")
    unknown = page.locator(".site[data-customer^=unidentified]")
    unknown.get_by_label("Loss found").press("Space")
    press_button(unknown, "Save outcome")
    expect(page.get_by_role("alert")).to_contain_text("Give the address")
    unknown.get_by_label("Address or landmark").fill("Behind the market")
    press_button(unknown, "Add my position")
    expect(unknown.get_by_role("link")).to_be_visible()
    assert_accessible(page)
    save_form(unknown)
    toggle_card(find)
    find.get_by_label("Notes").fill("Corrected the next day")
    save_form(find)

    page.context.set_offline(False)
    wait_until_sent(page)
    expect(unknown).to_contain_text("awaits review")
    columns = ("outcome", "notes", "site_address", "site_latitude", "review_status")
    assert {tuple(map(row.get, columns)) for row in list_inspections(empty_app)} == {
        ("ntl", "Corrected the next day", None, 3.0002, "accepted"),
        ("no_access", "Come after five", None, None, "accepted"),
        ("clean", None, None, None, "accepted"),
        ("ntl", None, "Behind the market", 3.0002, "pending"),
    }


@pytest.mark.slow
def test_work_stays_with_its_inspector_across_sign_outs(empty_app, empty_app_url, browser_sessions):
    page = open_field_app(empty_app, empty_app_url, browser_sessions)
    disconnect_page(page)
    enter_outcome(locate_site(page, "A"), "Loss found", "Cable")
    expect(page.get_by_role("status")).to_contain_text("1 to send")
    toggle_card(locate_site(page, "B"))
    page.get_by_label("Notes").fill("Unsaved")
    expect(page.get_by_role("status")).to_contain_text("1 draft")
    press_button(page, "Sign out")
    expect(page.get_by_text("You are signed out")).to_be_visible()
    assert "Rua Nova" not in page.content()
    page.reload()
    expect(page.get_by_text("2 outcomes of ana are waiting")).to_be_visible()
    assert_accessible(page)
    page.context.set_offline(False)
    page.wait_for_url("**/sign-in")
    expect(page.get_by_text("2 outcomes of ana are waiting")).to_be_visible()
    assert empty_app.count_rows("sessions") == 0

    photo = build_photo("red")["buffer"]
    released = build_inspection("C", "vacant", get_today(), inspection_id="V1", inspector="ana")
    page.evaluate(STORE_RELEASED_ENTRY, [released | {"utility": "electricity"}, list(photo)])
    page.goto(create_sign_in_link(empty_app, empty_app_url, "ben", "inspector"))
    expect(page.get_by_text("No stops today")).to_be_visible()
    expect(page.get_by_text("3 outcomes of ana are waiting")).to_be_visible()
    wait_until_sent(page)
    assert list_inspections(empty_app) == []

    tab = page.context.new_page()
    tab.goto(create_sign_in_link(empty_app, empty_app_url, "ana", "inspector"))
    expect(page.get_by_text("This page is closed")).to_be_visible()
    expect(page.locator("form")).to_have_count(0)
    expect(tab.get_by_role("status")).to_have_text("1 draft")
    stored = {row["customer_id"]: row for row in list_inspections(empty_app)}
    assert {name: row["inspector"] for name, row in stored.items()} == {"A": "ana", "C": "ana"}
    assert list_photo_contents(empty_app, stored["C"]) == [photo]
    toggle_card(locate_site(tab, "B"))
    expect(tab.get_by_label("Notes")).to_have_value("Unsaved")
    press_button(tab, "Discard the draft")
    wait_until_sent(tab)

    page.close()
    tab.context.clear_cookies()
    press_button(tab, "Sign out")
    tab.wait_for_url("**/sign-in")
    tab.goto(create_sign_in_link(empty_app, empty_app_url, "ana", "inspector"))
    enter_outcome(locate_site(tab, "A"), "Inconclusive")
    expect(locate_site(tab, "A")).to_contain_text("Inconclusive · sent")
    corrected = empty_app.http.get(f"/v1/inspections/{stored['A']['id']}").json()
    assert corrected == stored["A"] | {"outcome": "inconclusive"}
    tab.get_by_role("link", name="Español").press("Enter")
    expect(locate_site(tab, "A")).to_contain_text("No concluyente · enviado")
    expect(locate_site(tab, "A")).to_contain_text("Compare el número")
    assert_only_errors(browser_sessions, "401")
