"""What a dossier holds, and what it must not."""

import hashlib
import io
from datetime import date

import pytest
from fastapi.testclient import TestClient
from PIL import Image

from app.core.settings import Settings
from app.reporting.dossiers import exhibits
from app.web.application import create_app
from tests.app.evidence import PDF, build_pdf, build_photo
from tests.app.fieldwork import insert_draft_campaign, post_json
from tests.app.harness import _share_resolved_routes
from tests.app.reporting.back_bills.records import (
    LOSS,
    accept_back_bill,
    build_bills,
    load_loss,
    post_records,
)
from tests.app.reporting.dossiers.dossier_text import decode_document, extract_files, extract_text

URL = "/v1/inspections/V1"
MARKER = "planted"
ESTIMATE_NOTICE = "This is an estimate that nobody has accepted."


def get_dossier(client, **query):
    return client.get(f"{URL}/dossier", params=query).raise_for_status().text


def upload_file(client, kind, content, name="lab.pdf"):
    return client.post(f"{URL}/{kind}", files={"file": (name, content)}).raise_for_status().json()


def patch_loss(client, **fields):
    client.patch(URL, json=fields).raise_for_status()


def test_dossier_holds_the_evidence_and_the_accepted_calculation(empty_app, monkeypatch):
    http = empty_app.create_client("analyst", "Olga")
    load_loss(http)
    patch_loss(http, finding="<b>Bridge</b>", meter_id="M-77", meter_index=1234.5)
    patch_loss(http, meter_index=1243.5)
    photo, pdf = build_photo(), build_pdf(3)
    upload_file(http, "photos", photo)
    upload_file(http, "attachments", pdf)
    monkeypatch.setattr(exhibits, "MAX_PRINTED_PAGE_COUNT", 2)
    # 6 months of 300 - 100 kWh.
    assert f"{ESTIMATE_NOTICE} Unbilled energy: 1,200.00 kWh." in extract_text(get_dossier(http))

    accept_back_bill(http)
    # A later rebill changes today's estimate, and not what was accepted.
    post_records(http, "readings", build_bills([250], first_day=date(2024, 12, 1)))
    document = get_dossier(http)
    text = extract_text(document)
    assert ESTIMATE_NOTICE not in text
    for expected in (
        "Finding <b>Bridge</b>",
        "Number, as found M-77 Index, as found 1,243.5",
        "Olga accepted this calculation",
        "Dec 2024 31/31 1.000 300.00 100.00 200.00 Total 1,800.00 600.00 1,200.00",
        "Olga Changed the record. Meter index: 1,234.5 → 1,243.5",
        "Olga Accepted a back-bill.",
        f"SHA-256 of the original: {hashlib.sha256(photo).hexdigest()}",
        f"lab.pdf SHA-256 of the original: {hashlib.sha256(pdf).hexdigest()}",
        "Only 2 of its 3 pages follow.",
    ):
        assert expected in text
    first, second, *pages = extract_files(document)
    assert (first, second) == (("image/jpeg", photo), ("application/pdf", pdf))
    colors = [Image.open(io.BytesIO(page)).getpixel((600, 800)) for _, page in pages]
    assert colors == [pytest.approx((255, 0, 0), abs=5)] * 2
    entries = empty_app.http.get("/v1/audit?customer_id=007").json()["items"]
    assert [entry["actor"] for entry in entries if "dossier" in entry["action"]] == ["Olga"] * 2


def test_dossier_leaks_no_planted_value(empty_app):
    http = empty_app.http
    neighbour = {"customer_id": f"{MARKER}-next-door", "name": MARKER, "address": MARKER}
    previous_holder = {
        "customer_id": "007",
        "name": MARKER,
        "contract_start": "2010-01-01",
        **dict.fromkeys(("region", "district", "transformer_id", "social_note"), MARKER),
        "median_income": 918_273,
    }
    post_records(http, "customers", [neighbour, previous_holder])
    # Received after the visit, so the record of that day still names the previous holder.
    holder = {"customer_id": "007", "name": "Rosa Vega", "contract_start": "2023-07-01"}
    post_records(http, "customers", holder)
    post_records(http, "areas", {"region": MARKER, "poverty": 918_273})
    post_records(http, "readings", build_bills([91_827] * 6 + [300] * 12 + [100] * 6, note=MARKER))
    post_json(http, "/v1/tips", customer_id="007", note=MARKER)
    lead = {"customer_id": "007", "source": "tip", "why": MARKER, "score": 0.918273}
    campaign_id = insert_draft_campaign(empty_app, [lead], name=MARKER).rpartition("/")[2]
    # First recorded for the wrong customer, with an informant in the finding.
    texts = dict.fromkeys(("finding", "notes", "meter_id", "site_address", "informant"), MARKER)
    mistake = texts | {"customer_id": neighbour["customer_id"], "meter_index": 918_273}
    post_records(http, "inspections", LOSS | mistake)
    patch_loss(http, customer_id="007", campaign_id=campaign_id, notes=f"{MARKER} again")
    patch_loss(http, finding="Bridge", meter_id="M-77", site_address=None, meter_index=5)
    patch_loss(http, billed_amount=918_273, case_status="disputed")
    exif = Image.Exif()
    # The artist, and a rotation by 90 degrees.
    exif.update({315: MARKER, 274: 6})
    upload_file(http, "photos", build_photo(exif=exif, comment=MARKER) + MARKER.encode())
    removed_photo = upload_file(http, "photos", build_photo(color="green"))
    http.delete(f"/v1/photos/{removed_photo['id']}").raise_for_status()
    removed_pdf = upload_file(http, "attachments", PDF, f"{MARKER}.pdf")
    http.delete(f"/v1/attachments/{removed_pdf['id']}").raise_for_status()

    document = get_dossier(http)
    content = decode_document(document)
    for secret in (MARKER, "918,273", "918273", "91,827", "100k", "disputed", "score", "similar"):
        assert secret.encode() not in content
    ((_, copy),) = extract_files(document)
    assert Image.open(io.BytesIO(copy)).size == (30, 40)
    text = extract_text(document)
    for expected in (
        "Holder Rosa Vega",
        "Unbilled energy: 1,200.00 kWh",
        f"SHA-256 of this copy: {hashlib.sha256(copy).hexdigest()}",
        f"admin Removed a photo. {removed_photo['sha256'][:12]}",
        "Field changed: Finding",
        "Internal fields changed",
    ):
        assert expected in text


def test_dossier_is_refused_without_a_loss_of_this_holder(empty_app):
    http = empty_app.http
    load_loss(http)
    accept_back_bill(http)
    change = {"customer_id": "007", "event": "holder_change", "occurred_on": "2024-01-01"}
    post_records(http, "events", change)
    response = http.get(f"{URL}/dossier")
    assert response.status_code == 409
    assert "before 1 January 2024, when the holder changed" in response.json()["detail"]
    accept_back_bill(http)
    assert "2023" not in extract_text(get_dossier(http)).partition("Calculation")[2]
    patch_loss(http, outcome="clean")
    assert "has no dossier" in http.get(f"{URL}/dossier").json()["detail"]
    http.delete(URL).raise_for_status()
    assert http.get(f"{URL}/dossier").status_code == 404


def test_language_is_the_utilitys_unless_it_is_named(empty_app):
    post_records(empty_app.http, "customers", {"customer_id": "007"})
    post_records(empty_app.http, "inspections", LOSS)
    app = create_app(empty_app.database, with_worker=False, settings=Settings(language="es"))
    _share_resolved_routes(app)
    client = TestClient(app, headers={**empty_app.http.headers, "Accept-Language": "en"})
    response = client.get(f"{URL}/dossier")
    assert response.headers["content-language"] == "es"
    assert "Expediente de inspección V1" in response.text
    assert "Dossiê de inspeção V1" in get_dossier(client, language="pt")


def test_command_reports_files_that_exceed_the_timeout(empty_app, tmp_path, monkeypatch):
    load_loss(empty_app.http)
    photo = upload_file(empty_app.http, "photos", build_photo(comment=MARKER))
    attachment = upload_file(empty_app.http, "attachments", PDF)
    monkeypatch.setattr(exhibits, "TOTAL_TIMEOUT_SECONDS", 0)
    result = empty_app.run_command("dossier", "V1", out=tmp_path / "case.html")
    assert result["unrendered_checksums"] == [photo["sha256"], attachment["sha256"]]
    document = (tmp_path / "case.html").read_text()
    assert extract_files(document) == [("application/pdf", PDF)]
    assert "This photo could not be reproduced" in document
    assert "Its pages could not be reproduced" in document
