"""The model and import pages in Spanish, by keyboard: exclusions, advice and validation errors."""

import polars as pl
import pytest
from playwright.sync_api import expect

from app.core.settings import Settings
from app.worker.runner import run_queued_job
from tests.app.web.console.browser import (
    DESKTOP,
    PHONE,
    assert_accessible,
    create_session_client,
    wait_for_content,
)


def run_submitted_job(page, app, submit):
    """Call `submit`, and run the job that the page then posts."""
    with page.expect_response(lambda response: response.status == 202) as response:
        submit()
    run_queued_job(app.database, Settings(), response.value.json()["id"])


@pytest.mark.slow
def test_training_form_offers_names_and_card_explains_exclusions(
    trained_app, trained_app_url, browser_sessions, simulation_directory
):
    inspections = pl.read_parquet(simulation_directory / "inspections.parquet")
    losses = inspections.filter(outcome="ntl", utility="electricity").unique("customer_id")
    trained_app.import_records(
        "customers", losses.select("customer_id", seal=pl.lit("new"), gender=pl.lit("f"))
    )
    page = browser_sessions.sign_in("Olga", "analyst", trained_app, trained_app_url, PHONE)
    page.goto("/console/models?language=es")
    excluded = page.get_by_role("group", name="Variables o columnas que excluir")
    # `gender` gives no feature, and is still a valid choice.
    for group, label in (("Familias completas", "Consumo"), ("Columnas de sus datos", "gender")):
        excluded.locator("summary", has_text=group).press("Enter")
        excluded.get_by_label(label, exact=True).press("Space")
    page.get_by_label("Algoritmo").select_option("catboost")
    page.get_by_label("Remuestreo").select_option("none")
    assert_accessible(page)
    train_button = page.get_by_role("button", name="Entrenar")
    run_submitted_job(page, trained_app, lambda: train_button.press("Enter"))

    rows = page.locator("#exclusions tr")
    expect(rows.filter(has_text="consumption")).to_contain_text("El usuario.")
    expect(rows.filter(has_text="seal")).to_contain_text("Revela el resultado. Cuando el dato")
    expect(rows.filter(has_text="gender").last).to_contain_text("Contiene datos personales.")
    expect(page.locator("#verdict")).to_contain_text("Se quitó seal")
    assert_accessible(page)
    # The card is read in each reader's language, whichever trained it.
    card = trained_app.http.get("/v1/models/2").json()["card"]
    assert card["verdict"]["findings"][0].startswith("Removed seal")

    page.set_viewport_size(DESKTOP)
    page.goto("/console/models/compare?" + "&".join(f"model={number}" for number in range(7)))
    expect(wait_for_content(page)).to_contain_text("Marque 6 como máximo")
    assert_accessible(page)


def test_import_advice_and_validation_name_the_controls(empty_app, empty_app_url, browser_sessions):
    header = "customer_id,inspected_on,outcome\n"
    empty_app.import_records("inspections", f"{header}A,2024-01-31,clean\n")
    path = empty_app.write_input_file(f"{header}A,2024-01-31,ntl\n", "corrected")
    page = browser_sessions.sign_in("Olga", "analyst", empty_app, empty_app_url)
    page.goto("/console/data?language=es")
    file_input = page.get_by_label("Archivo", exact=True)
    run_submitted_job(page, empty_app, lambda: file_input.set_input_files(path))
    expect(page.locator("#import-summary")).to_contain_text("marque “Actualizar las inspecciones")
    assert_accessible(page)
    page.get_by_label("Actualizar las inspecciones guardadas").press("Space")
    import_button = page.get_by_role("button", name="Importar")
    run_submitted_job(page, empty_app, lambda: import_button.press("Enter"))
    expect(page.locator("#import-summary")).to_contain_text("Importado.")
    expect(page.locator("#import-summary")).to_contain_text("corregidas 1")

    page.goto("/console/models")
    page.get_by_label("Algoritmo").evaluate("select => select.add(new Option('x', 'x', 1, 1))")
    page.get_by_role("button", name="Entrenar").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Algoritmo: debe ser 'auto', 'catboost'")
    (logged_error,) = browser_sessions.errors
    assert "422" in logged_error
    browser_sessions.errors.clear()


def test_cached_health_is_per_language(empty_app):
    client = create_session_client(empty_app, "analyst")
    for language, expected in (("pt", "Ainda não há leituras"), ("en", "readings yet")):
        response = client.get(f"/console/parts/health?utility=gas&language={language}")
        assert expected in response.text


def test_viewer_sees_no_upload_or_training_form(empty_app):
    for role, has_forms in (("viewer", False), ("analyst", True)):
        client = create_session_client(empty_app, role)
        assert ('id="upload"' in client.get("/console/data").text) == has_forms
        assert ('"POST /v1/models"' in client.get("/console/models").text) == has_forms
