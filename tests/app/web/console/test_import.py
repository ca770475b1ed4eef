"""Importing files through the console's controls, without typing a mapping."""

import os

import pytest
from playwright.sync_api import expect

from tests.app.web.console.browser import click_button

CUSTOMERS = """\
Nº Cliente;Titular;Municipio;Potencia contratada;Fecha de alta;Operador
C1;Íñigo Peña;Cádiz;4,6;15/03/2019;ana
C2;María Ruiz;Jerez;3,45;01/02/2020;luis
"""
READINGS = """\
Nº Cliente;Fecha lectura;Mañana;Tarde;Noche;Tipo de lectura
C1;01/02/2024;10.000;20.000;31.500;Real
C2;01/02/2024;1.000;2.000;3.000;Estimada
"""
INSPECTIONS = """\
Nº Cliente;Fecha de inspección;Resultado;Tipo de fraude
C1;20/03/2024;Fraude;Enganche directo
C2;21/03/2024;Sin anomalía;
C2;22/04/2024;Clave 7;
C1;31/04/2024;Ausente;
"""


def select_file(page, path, content):
    path.write_text(content, "cp1252")
    page.get_by_label("File", exact=True).set_input_files(path)
    wait_for_check(page)


def wait_for_check(page):
    expect(page.locator("#import-summary")).to_be_visible()
    expect(page.locator("#upload")).to_have_attribute("aria-busy", "false")


def check_again(page):
    click_button(page, "Check again")
    wait_for_check(page)


def import_file(page, banner="Imported."):
    click_button(page, "Import")
    expect(page.locator("#import-summary b")).to_have_text(banner)
    wait_for_check(page)


@pytest.mark.slow
def test_spanish_files_load_with_controls_alone(empty_app, browser_sessions):
    with empty_app.start_process("serve", "--port=0") as server:
        page = browser_sessions.sign_in("Olga", "analyst", empty_app, server.announcement["url"])
        page.goto("/console/data")
        load_customers(page, empty_app)
        load_readings(page, empty_app)
        load_inspections(page, empty_app)
        expect(page.locator("#imports tr").last).to_contain_text("clientes.csv")
        first_import_id = empty_app.run_command("imports", "list")[-1]["id"]
        expect(page.locator("#imports tr").last.locator("td").first).to_have_text(
            str(first_import_id)
        )

    customers = empty_app.export_table("export", "customers").sort("customer_id")
    assert customers["name"].to_list() == ["Íñigo Peña", "María Ruiz"]
    assert customers["Operador"].to_list() == ["ana", "luis"]
    readings = empty_app.export_table("export", "readings").sort("customer_id")
    assert readings.select("consumption", "estimated").rows() == [(61.5, False), (6.0, True)]
    assert readings["period_end"].cast(str).to_list() == ["2024-02-01"] * 2
    inspections = empty_app.export_table("export", "inspections").sort("inspected_on")
    assert inspections.select("outcome", "ntl_type").rows() == [
        ("ntl", "BM"),
        ("clean", None),
        ("vacant", None),
        ("no_access", None),
    ]
    assert not any("meterhound" in name for name in inspections.columns)


def load_customers(page, app):
    """Leave a column out and bring it back, save the mapping, and survive a change on disk."""
    path = app.directory / "clientes.csv"
    select_file(page, path, CUSTOMERS)
    expect(page.get_by_label("It holds")).to_have_value("customers")
    expect(page.get_by_label("Read Titular as")).to_have_value("name")
    page.get_by_label("Read Operador as").select_option(label="Leave out")
    check_again(page)

    app.run_command("mappings", "save", "padron", app.write_mapping('unit = "MWh"'))
    questions = []
    page.on("dialog", lambda dialog: questions.append(dialog.message))
    page.get_by_label("The mapping's name").fill("padron")
    page.get_by_label("The mapping's name").press("Enter")
    expect(page.get_by_text("The mapping is saved.")).to_be_visible()
    assert questions == ['Replace the saved mapping "padron"?']

    os.utime(path, (0, path.stat().st_mtime + 60))
    click_button(page, "Import")
    expect(page.get_by_role("alert")).to_contain_text("clientes.csv has changed on disk")
    select_file(page, path, CUSTOMERS)
    expect(page.get_by_label("Read Operador as")).to_have_value("-")
    page.get_by_label("Read Operador as").select_option(label="Keep as an attribute")
    import_file(page)


def load_readings(page, app):
    select_file(page, app.directory / "lecturas.csv", READINGS)
    expect(page.get_by_label("It holds")).to_have_value("readings")
    for header in ("Mañana", "Tarde", "Noche"):
        page.get_by_label(f"Read {header} as").select_option("consumption")
    expect(page.get_by_text("3 columns are added up")).to_have_count(3)
    page.get_by_label("Unit", exact=True).select_option(label="Wh")
    page.get_by_label("Utility", exact=True).select_option(label="Electricity")
    check_again(page)
    for label, option in (("Decimal mark", ","), ("Date order", "dmy")):
        expect(page.get_by_role("alert")).to_contain_text(f"“{label}”")
        page.get_by_label(label).select_option(option)
        check_again(page)
    import_file(page)


def load_inspections(page, app):
    """Answer for an unknown outcome, and correct a rejected row in the downloaded file."""
    select_file(page, app.directory / "inspecciones.csv", INSPECTIONS)
    expect(page.get_by_label("It holds")).to_have_value("inspections")
    expect(page.get_by_label("Unit", exact=True)).to_have_value("")
    expect(page.get_by_label("Meaning of Sin anomalía")).to_have_value("clean")
    expect(page.get_by_label("Meaning of Clave 7")).to_have_value("?")
    expect(page.get_by_label("Read Resultado as")).to_have_value("outcome")
    page.get_by_label("Meaning of Clave 7").select_option(label="Vacant")
    page.get_by_text("More settings").click()
    page.get_by_label("Limit of rejected rows").fill("0,5")
    check_again(page)
    import_file(page, "Stored in part.")

    with page.expect_download() as download:
        page.get_by_role("link", name="Download the rejects").click()
    header, row = download.value.path().read_text("utf-8-sig").splitlines()
    assert header.startswith(INSPECTIONS.splitlines()[0])
    assert row.startswith("C1;31/04/2024;Ausente;;5;Fecha de inspección is not a date")
    page.get_by_label("Saved mapping").select_option(label="The same as for inspecciones.csv")
    select_file(page, app.directory / "rechazos.csv", f"{header}\n{row.replace('31/04', '01/05')}")
    import_file(page)
