"""Attaching a PDF on an outcome's page, and opening the dossier."""

from playwright.sync_api import expect

from tests.app.evidence import PDF, build_photo
from tests.app.reporting.back_bills.records import load_loss
from tests.app.web.console.browser import PHONE, assert_accessible


def download_link(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name, exact=True).press("Enter")
    return download.value


def test_attach_a_pdf_and_open_the_dossier(empty_app, empty_app_url, browser_sessions):
    loss = load_loss(empty_app.http)
    empty_app.http.post("/v1/inspections/V1/photos", files={"file": build_photo()})
    page = browser_sessions.sign_in("Olga", "analyst", empty_app, empty_app_url, PHONE)
    page.goto(f"/console/outcomes/{loss['id']}")
    page.get_by_label("A PDF").set_input_files(
        {"name": "lab.pdf", "mimeType": "application/pdf", "buffer": PDF}
    )
    with page.expect_navigation():
        page.get_by_role("button", name="Attach", exact=True).press("Enter")
    assert download_link(page, "lab.pdf").path().read_bytes() == PDF
    assert_accessible(page)
    document = download_link(page, "Download dossier").path().read_text()
    page.get_by_role("button", name="Remove", exact=True).press("Enter")
    expect(page.get_by_text("No PDF is attached.")).to_be_visible()

    # The fixture fails the test if the dossier requests anything.
    page = page.context.new_page()
    page.set_content(document)
    assert page.locator("script").count() == 0
    assert (
        page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 2
    )
    assert download_link(page, "Save the original PDF").path().read_bytes() == PDF
    assert_accessible(page)
