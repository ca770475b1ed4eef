"""A download stops, and leaves no file or audit entry, once its client disconnects."""

import asyncio
import tempfile
from threading import Event

import polars as pl
import pytest
from sqlalchemy import select
from xlsxwriter.worksheet import Worksheet

from app.core.cancellation import cancellation_event
from app.records.exports import service

ROWS = pl.DataFrame({"customer_id": ["1", "2", "3"]})


@pytest.fixture
def disconnect(empty_app, tmp_path, monkeypatch):
    """Return a function that requests a download, and one that the endpoint calls to drop it."""
    (temporary_directory := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    closed = Event()

    def close_connection():
        closed.set()
        assert cancellation_event.get().wait(60)

    def request_download(query):
        messages = []
        requests = [{"type": "http.request"}]
        headers = [(b"authorization", empty_app.http.headers["authorization"].encode())]
        path = "/v1/exports/customers"
        scope = {"type": "http", "method": "GET", "path": path, "raw_path": path.encode()}

        async def receive():
            if requests:
                return requests.pop()
            await asyncio.to_thread(closed.wait, 60)
            return {"type": "http.disconnect"}

        async def send(message):
            messages.append(message)

        scope |= {"query_string": query.encode(), "headers": headers}
        asyncio.run(empty_app.app(scope, receive, send))
        assert messages[0]["status"] == 499
        assert (list(temporary_directory.iterdir()), empty_app.count_rows("audit_log")) == ([], 0)

    return request_download, close_connection


def test_workbook_stops_at_the_next_row(disconnect, monkeypatch):
    request_download, close_connection = disconnect
    written_rows = []

    def write_row(sheet, row, *arguments):
        written_rows.append(row)
        if row == 1:
            close_connection()

    monkeypatch.setattr(service, "export_records", lambda *_, **__: [ROWS])
    monkeypatch.setattr(Worksheet, "write_row", write_row)
    request_download("format=xlsx")
    assert written_rows == [0, 1]


@pytest.mark.parametrize("next_step", ["query", "batch"])
def test_download_stops_at_the_next_query_or_batch(disconnect, monkeypatch, next_step):
    request_download, close_connection = disconnect
    completed_steps = []

    def export_records(snapshot, *arguments, **options):
        yield ROWS
        close_connection()
        yield from [ROWS] if next_step == "batch" else []
        completed_steps.append(snapshot.scalar(select(1)) if next_step == "query" else next_step)

    monkeypatch.setattr(service, "export_records", export_records)
    request_download("format=parquet")
    assert completed_steps == []
