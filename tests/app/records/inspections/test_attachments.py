"""PDF attachments: their routes, commands and limits, and their separation from photos."""

import hashlib
import io
from zipfile import ZipFile

import pytest

from app.records.inspections import attachments
from tests.app.evidence import PDF, build_encrypted_pdf, build_pdf
from tests.app.fieldwork import PNG, build_inspection, post_json

URL = "/v1/inspections/V/1"


@pytest.fixture
def inspector(empty_app):
    """The client of the inspector who recorded the inspection at `URL`."""
    post_json(empty_app.http, "/v1/customers", customer_id="007")
    client = empty_app.create_client("inspector", "ana")
    post_json(client, "/v1/inspections", **build_inspection("007", "ntl", inspection_id="V/1"))
    return client


def upload_pdf(client, content=PDF, name="lab.pdf"):
    return client.post(f"{URL}/attachments", files={"file": (name, content)})


def test_attachment_is_stored_once_served_inert_exported_and_erased(empty_app, inspector):
    http = empty_app.http
    first, repeat = upload_pdf(http, name="../Informe nº 1;.PDF"), upload_pdf(http)
    assert (first.status_code, repeat.status_code) == (201, 200)
    attachment = first.json()
    assert http.get(f"{URL}/attachments").json() == [attachment]
    assert attachment["sha256"] == hashlib.sha256(PDF).hexdigest()
    url = f"/v1/attachments/{attachment['id']}"
    download = http.get(url)
    assert download.content == PDF
    assert download.headers["content-disposition"] == (
        "attachment; filename*=UTF-8''Informe%20n%C2%BA%201%3B.pdf"
    )
    assert download.headers["content-security-policy"].startswith("sandbox;")
    assert download.headers["x-content-type-options"] == "nosniff"

    # The routes of photos, which inspectors may call, do not reach it.
    photo = inspector.post(f"{URL}/photos", files={"file": PNG}).json()
    assert inspector.get(f"{URL}/photos").json() == [photo]
    assert attachment["id"] not in inspector.get("/v1/my/worklist").text
    assert inspector.get(f"/v1/photos/{attachment['id']}").status_code == 404
    assert http.delete(f"/v1/photos/{attachment['id']}").status_code == 404
    assert http.delete(f"/v1/attachments/{photo['id']}").status_code == 404

    assert [http.delete(url).status_code for _ in range(2)] == [204, 204]
    assert http.get(f"{URL}/attachments").json() == []
    (removed,) = http.get(f"{URL}/attachments?include_removed=true").json()
    assert removed["removed_by"] == "admin"
    with ZipFile(io.BytesIO(http.get("/v1/customers/007/export").content)) as archive:
        assert archive.read(f"attachments/{attachment['id']}.pdf") == PDF
    empty_app.run_job(http.post("/v1/customers/007/erase"))
    assert http.get(url).status_code == 404


def test_invalid_attachments_are_refused(empty_app, inspector, monkeypatch):
    for content, status, cause in (
        (b"<script>" + PDF, 422, "must be a PDF"),
        (PDF[:200], 422, "is damaged"),
        (build_encrypted_pdf(), 422, "needs a password"),
        (PDF + bytes(attachments.MAX_ATTACHMENT_BYTES), 413, "10 MB at most"),
    ):
        response = upload_pdf(empty_app.http, content)
        assert (response.status_code, cause in response.json()["detail"]) == (status, True), cause
    assert empty_app.count_rows("inspection_photos") == 0
    monkeypatch.setattr(attachments, "MAX_ATTACHMENTS_PER_INSPECTION", 1)
    statuses = [upload_pdf(empty_app.http, pdf).status_code for pdf in (PDF, build_pdf(2))]
    assert statuses == [201, 409]


def test_attachment_commands(empty_app, inspector, tmp_path):
    (tmp_path / "notice.pdf").write_bytes(PDF)
    added = empty_app.run_command("attachments", "add", "V/1", tmp_path / "notice.pdf", by="Eva")
    assert (added["file_name"], added["added_by"]) == ("notice.pdf", "Eva")
    assert "notice.pdf" in empty_app.invoke_command("attachments", "list", "V/1").stdout
    empty_app.run_command("attachments", "download", added["id"], out=tmp_path / "copy.pdf")
    assert (tmp_path / "copy.pdf").read_bytes() == PDF
    empty_app.run_command("attachments", "remove", added["id"])
    assert empty_app.run_command("attachments", "list", "V/1") == []


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [
        ("C:\\scans\\lab.pdf", "lab.pdf"),
        ("run.html", "run.html.pdf"),
        ("a\r\n\0\N{RIGHT-TO-LEFT OVERRIDE}b.pdf", "ab.pdf"),
        ("..", "attachment.pdf"),
        ("x" * 300, "x" * 100 + ".pdf"),
    ],
)
def test_normalize_file_name(file_name, expected):
    assert attachments.normalize_file_name(file_name) == expected
