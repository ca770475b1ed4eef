"""Oversized request bodies are rejected with bounded reads and bounded memory."""

import asyncio
import itertools
import tracemalloc

import httpx2
import pytest

from app.records.common.list_validation import MAX_RECORD_COUNT
from app.records.inspections.photos import MAX_PHOTO_BYTES
from app.web.api.imports import MAX_UPLOAD_BYTES
from app.web.http.body_limits import (
    MAX_JSON_CONTAINERS,
    MAX_JSON_FIELDS,
    MAX_JSON_VALUES,
    MAX_LIST_BODY_BYTES,
    MEGABYTE,
)

JSON_HEADERS = {"Content-Type": "application/json"}
FORM_HEADERS = {"Content-Type": "multipart/form-data; boundary=b"}
FILE_PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'
FIELD_PART = b'--b\r\nContent-Disposition: form-data; name="mapping"\r\n\r\n'
PHOTOS_PATH = "/v1/inspections/1/photos"


def post_chunks(empty_app, path, headers, chunks):
    """Return the response, the number of bytes that the server read, and its peak memory."""
    bytes_read = 0

    async def stream_body():
        nonlocal bytes_read
        for chunk in chunks:
            bytes_read += len(chunk)
            yield chunk

    async def send_request():
        async with httpx2.AsyncClient(
            transport=httpx2.ASGITransport(empty_app.app), headers=dict(empty_app.http.headers)
        ) as client:
            return await client.post(f"http://test{path}", headers=headers, content=stream_body())

    empty_app.http.post(path)
    tracemalloc.start()
    try:
        response = asyncio.run(send_request())
        assert response.headers["content-type"] == "application/problem+json"
        return response, bytes_read, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def generate_large_body(prefix):
    return itertools.chain([prefix], (b" " * MEGABYTE for _ in range(200)))


def test_excessive_content_length_or_invalid_key_is_rejected_unread(empty_app):
    for path, headers, status, expected_detail in [
        (
            "/v1/readings",
            JSON_HEADERS | {"Content-Length": str(MAX_LIST_BODY_BYTES + 1)},
            413,
            "64 MB",
        ),
        ("/v1/models", JSON_HEADERS | {"Content-Length": str(MEGABYTE)}, 413, "256 KB"),
        (
            "/v1/imports/all",
            FORM_HEADERS | {"Content-Length": str(MAX_UPLOAD_BYTES + 1)},
            413,
            "10,240 MB",
        ),
        (
            PHOTOS_PATH,
            FORM_HEADERS | {"Content-Length": str(MAX_PHOTO_BYTES + MEGABYTE)},
            413,
            "10 MB",
        ),
        ("/v1/imports/all", FORM_HEADERS | {"Authorization": "Bearer wrong"}, 401, "valid key"),
    ]:
        response, bytes_read, _ = post_chunks(empty_app, path, headers, generate_large_body(b""))
        assert (response.status_code, bytes_read) == (status, 0)
        assert expected_detail in response.json()["detail"]


@pytest.mark.parametrize(
    ("path", "headers", "prefix", "status", "read_mb", "memory_mb"),
    [
        ("/v1/readings", JSON_HEADERS, b"[", 413, 66, 80),
        (PHOTOS_PATH, FORM_HEADERS, FILE_PART, 413, 12, 10),
        ("/v1/imports/readings", FORM_HEADERS, FIELD_PART, 400, 3, 10),
    ],
    ids=["json", "file", "field"],
)
def test_chunked_body_is_rejected_at_the_limit(
    empty_app, path, headers, prefix, status, read_mb, memory_mb
):
    response, bytes_read, peak_memory = post_chunks(
        empty_app, path, headers, generate_large_body(prefix)
    )
    assert response.status_code == status
    assert bytes_read < read_mb * MEGABYTE
    assert peak_memory < memory_mb * MEGABYTE


def test_json_with_too_many_values_is_rejected_before_parsing(empty_app):
    for item, count in [(b"{},", MAX_JSON_CONTAINERS), (b"1,", MAX_JSON_VALUES + 1)]:
        body = b"[" + item * count + b"1]"
        response, _, peak_memory = post_chunks(empty_app, "/v1/readings", JSON_HEADERS, [body])
        assert response.status_code == 413
        assert peak_memory < 3 * len(body) + MEGABYTE


def test_list_validation_stops_at_the_first_errors(empty_app):
    valid_row = b'{"customer_id": "1", "inspected_on": "2024-01-01", "outcome": "clean"}'
    fields = b",".join(b'"%d": NaN' % number for number in range(MAX_JSON_FIELDS + 1))
    for rows, status, expected_detail in [
        ([valid_row] * 250 + [b"{}"] * 20_000, 422, "Row 251, column customer_id"),
        ([b"0"] * (MAX_RECORD_COUNT + 1), 422, "200,000 records"),
        ([b"{%b}" % fields], 413, "1,000 fields"),
    ]:
        response, _, peak_memory = post_chunks(
            empty_app, "/v1/inspections", JSON_HEADERS, [b"[%b]" % b",".join(rows)]
        )
        assert response.status_code == status
        assert expected_detail in response.json()["detail"]
        assert peak_memory < 10 * MEGABYTE
