"""The downloads on the data page."""

import polars as pl

from tests.app.web.console.browser import PHONE, assert_accessible


def test_data_page_downloads_shap_values(trained_app, trained_app_url, browser_sessions):
    page = browser_sessions.sign_in("Vera", "viewer", trained_app, trained_app_url, PHONE)
    page.goto("/console/data")
    assert_accessible(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.get_by_role("link", name="(gas)").count() == 0
    with page.expect_download() as download:
        page.get_by_role("link", name="SHAP values (electricity), CSV").press("Enter")
    assert download.value.suggested_filename == "shap.csv"
    assert pl.read_csv(download.value.path(), n_rows=1)["model_id"].item() == 1
