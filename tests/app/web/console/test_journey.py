"""End-to-end test of the console, with a real server and worker."""

import re
from datetime import date

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.app.web.console.browser import (
    PHONE,
    capture_png,
    click_and_navigate,
    click_button,
    enter_outcome,
    follow_link,
    press_and_navigate,
)


@pytest.mark.slow
def test_workflow_from_upload_to_campaign_results(
    empty_app, simulation_directory, browser_sessions
):
    with empty_app.start_process("serve", "--port=0") as server:
        office = browser_sessions.sign_in("Olga", "admin", empty_app, server.announcement["url"])
        follow_link(office, "Load your data")
        upload_customers(office, simulation_directory, empty_app.directory)
        for record in ("readings", "inspections"):
            office.get_by_label("It holds").select_option(record)
            office.get_by_label("File", exact=True).set_input_files(
                simulation_directory / f"{record}.parquet"
            )
            confirm_import(office)
        follow_link(office, "Data report")
        expect(office.locator(".figure", has_text="Enough to train").first).to_contain_text("Yes")

        train_model(office)
        link = create_inspector_link(office, "Ana")
        build_campaign(office, size=6)
        click_and_navigate(office, "Approve")
        office.get_by_label("Ana").check()
        click_and_navigate(office, "Assign")
        press_and_navigate(office.locator(".tabs").get_by_role("link", name="Results"))
        expect(office.get_by_text("No outcomes yet")).to_be_visible()

        customer_id = record_outcome_offline(browser_sessions.open_link(link, PHONE), empty_app)

        office.reload()
        expect(office.locator(".figure", has_text="Visited")).to_contain_text("1 of 6")
        expect(office.locator(".figure", has_text="Hit rate")).to_contain_text("100%")
        follow_link(office, "Leads")
        follow_link(office, customer_id)
        expect(office.get_by_text("The seal is cut")).to_have_count(1)
        expect(office.get_by_alt_text("Photo 1 of the visit")).to_have_count(1)
        expect(office.get_by_text("chance that a visit finds a loss")).to_be_visible()
        reasons = empty_app.http.get(f"/v1/customers/{customer_id}/score").json()["reasons"]
        expect(office.locator(".reasons > span")).to_have_text(
            [reason["text"] for reason in reasons if not reason["unremarkable"]]
        )


def upload_customers(office, simulation_directory, directory):
    """Upload customers with an unrecognized id header and one invalid row."""
    customers = pl.read_parquet((simulation_directory / "customers.parquet").read_bytes())
    invalid = customers.head(1).with_columns(customer_id=pl.lit("bad"), latitude=999.0)
    rows = pl.concat([customers, invalid], how="vertical_relaxed")
    rows.rename({"customer_id": "PDL_X"}).write_csv(directory / "customers.csv")
    office.get_by_label("File", exact=True).set_input_files(directory / "customers.csv")
    office.get_by_label("Read PDL_X as").select_option("customer_id")
    confirm_import(office, "Stored in part.")
    with office.expect_download() as rejects:
        office.get_by_role("link", name="Download the rejects").click()
    assert pl.read_csv(rejects.value.path().read_bytes())["latitude"].to_list() == [999]


def confirm_import(office, banner="Imported."):
    expect(office.get_by_text("Checked, not yet stored.")).to_be_visible()
    click_button(office, "Import")
    expect(office.get_by_text(banner)).to_be_visible()


def train_model(office):
    follow_link(office, "Models")
    office.get_by_label("Booster").select_option("catboost")
    office.get_by_label("Resampling").select_option("none")
    click_and_navigate(office, "Train")
    expect(office.get_by_role("heading", level=1)).to_have_text("Model 1 Active")


def create_inspector_link(office, name):
    follow_link(office, "Keys")
    office.get_by_label("Name").fill(name)
    click_button(office, "Make key")
    expect(office.get_by_role("dialog")).to_be_visible()
    link = office.get_by_label("Link", exact=True).input_value()
    click_and_navigate(office, "Done")
    return link


def build_campaign(office, size):
    follow_link(office, "Overview")
    follow_link(office, "New campaign")
    count = office.locator("#count .big")
    total_count = count.inner_text()
    office.get_by_role("group", name="Region").get_by_role("checkbox").first.check()
    expect(count).not_to_have_text(total_count)
    region_count = count.inner_text()
    office.get_by_label("Leads", exact=True).fill(str(size))
    click_and_navigate(office, "Create draft")
    expect(office.get_by_text(f"{size} of {region_count} eligible")).to_be_visible()
    expect(office.locator(".lead .spark svg")).to_have_count(size)


def record_outcome_offline(phone, harness):
    def list_inspections():
        return harness.http.get("/v1/inspections", params=filters).json()["items"]

    stop = phone.locator(".stop").first
    customer_id = stop.get_attribute("data-customer")
    filters = {"since": str(date.today())}
    phone.evaluate("navigator.serviceWorker.ready.then(() => true)")
    phone.context.set_offline(True)
    enter_outcome(stop, "Loss found", "The seal is cut", capture_png(phone))
    expect(stop).to_contain_text("saved on this phone")
    phone.reload()
    expect(phone.get_by_role("status")).to_have_text(re.compile("1 to send"))
    assert list_inspections() == []

    phone.context.set_offline(False)
    expect(phone.get_by_role("status")).to_have_text("Nothing to send")
    phone.reload()
    expect(stop).to_contain_text("Loss found · sent")
    assert [(row["customer_id"], row["inspector"]) for row in list_inspections()] == [
        (customer_id, "Ana")
    ]
    return customer_id
