"""Concurrent posts of inspections that are stored in one batch."""

import asyncio

import httpx2
import pytest
from sqlalchemy import func, select

from app.ingestion import inspection_rows
from app.records.inspections.tables import inspections
from app.web.api import inspections as routes
from app.web.http import request_batching
from tests.app.fieldwork import (
    build_inspection,
    create_inspector_client,
    insert_draft_campaign,
    post_json,
)


@pytest.fixture
def post_concurrently(empty_app, monkeypatch):
    """Return a function that posts each (client, body) pair, all in one batch."""
    empty_app.import_records("customers", "customer_id\n007\n008\n009")
    wait_for_items = request_batching._Batcher._wait_for_items
    request_count = 0

    async def wait_for_all_requests(self, pending):
        while self._process_batch is routes._post_batch and len(pending) < request_count:
            await asyncio.sleep(0.001)
        await wait_for_items(self, pending)

    async def send_requests(posts):
        transport = httpx2.ASGITransport(empty_app.app, raise_app_exceptions=False)
        async with httpx2.AsyncClient(transport=transport, base_url="http://test") as client:
            requests = (
                client.post("/v1/inspections", json=body, headers=dict(sender.headers))
                for sender, body in posts
            )
            return await asyncio.gather(*requests)

    def run_requests(*posts):
        nonlocal request_count
        request_count = len(posts)
        with monkeypatch.context() as patch:
            patch.setattr(request_batching._Batcher, "_wait_for_items", wait_for_all_requests)
            return asyncio.run(send_requests(posts))

    return run_requests


def assert_stored_once(empty_app, responses):
    """Assert that exactly the acknowledged inspections are stored, once each."""
    acknowledged = {
        response.json()["id"]: response.json() for response in responses if response.is_success
    }
    stored = empty_app.http.get("/v1/inspections").json()["items"]
    assert {row["id"]: row for row in stored} == acknowledged
    assert len(stored) == sum(response.status_code == 201 for response in responses)


def test_batch_shares_a_transaction_and_posts_are_undone_individually(empty_app, post_concurrently):
    responses = post_concurrently(
        *(
            (empty_app.http, build_inspection("007", "clean", inspection_id=index))
            for index in range(40)
        )
    )
    assert [response.json()["inspection_id"] for response in responses] == list(map(str, range(40)))
    assert_stored_once(empty_app, responses)
    with empty_app.database.snapshot() as snapshot:
        assert snapshot.scalar(select(func.count(inspections.c.recorded_at.distinct()))) == 1
        first = snapshot.scalar(select(inspections.c.import_id).filter_by(inspection_id="0"))
    empty_app.run_command("imports", "undo", first)
    assert_stored_once(empty_app, responses[1:])


def test_invalid_or_repeated_post_gets_an_individual_response(empty_app, post_concurrently):
    bodies = [
        build_inspection("007", "clean"),
        build_inspection("nobody", "clean"),
        build_inspection("008", "clean", "2999-01-01"),
        build_inspection("008", "clean", ntl_type="MT"),
        build_inspection("007", "clean"),
        build_inspection("009", "clean", inspection_id="a"),
        build_inspection("008", "ntl", inspection_id="a"),
        build_inspection(" 008 ", "ntl", seal="cut"),
    ]
    responses = post_concurrently(*((empty_app.http, body) for body in bodies))
    assert [response.status_code for response in responses] == [
        201,
        422,
        422,
        422,
        200,
        201,
        409,
        201,
    ]
    assert_stored_once(empty_app, responses)


def test_batch_stores_accepted_and_pending_outcomes(empty_app, post_concurrently, monkeypatch):
    ana = create_inspector_client(empty_app, "ana")
    ben = create_inspector_client(empty_app, "ben")
    campaign = insert_draft_campaign(empty_app, [{"customer_id": "007"}])
    post_json(empty_app.http, f"{campaign}/approve")
    post_json(empty_app.http, f"{campaign}/assign", inspectors=["ana"])
    monkeypatch.delattr(routes, "_post_unbatched")
    responses = post_concurrently(
        (ben, build_inspection("007", "clean", inspection_id="other lead")),
        (ana, build_inspection("007", "ntl")),
        (ana, build_inspection("unknown", "ntl")),
        (empty_app.http, build_inspection("009", "clean")),
        *((ben, build_inspection("008", "clean", inspection_id=index)) for index in range(52)),
    )
    statuses = [response.json()["review_status"] for response in responses]
    assert statuses[:4] == ["pending", "accepted", "pending", "accepted"]
    assert sorted(statuses[4:]) == ["accepted"] * 50 + ["pending"] * 2
    stored = empty_app.http.get("/v1/inspections").json()["items"]
    expected = {response.json()["id"]: response.json()["review_status"] for response in responses}
    assert {row["id"]: row["review_status"] for row in stored} == expected


def test_batch_failure_neither_loses_nor_duplicates_rows(empty_app, post_concurrently, monkeypatch):
    monkeypatch.setattr(inspection_rows, "increment_data_version", lambda *_: 1 / 0)
    responses = post_concurrently(
        *((empty_app.http, build_inspection(name, "clean")) for name in ("007", "008"))
    )
    assert [response.status_code for response in responses] == [201, 201]
    assert_stored_once(empty_app, responses)
    assert len(empty_app.run_command("audit", action="POST /v1/inspections")["items"]) == 2


@pytest.mark.parametrize(
    "fields",
    [
        {"finding": "voltage bridge", "recovered": 12.5, "notes": "Sí", "utility": "gas"},
        {"seal": "cut", "amps": 3, "load": 2, "photo": True, "campaign_id": 7},
    ],
)
def test_batched_row_equals_unbatched_row(empty_app, post_concurrently, fields):
    attribute_values = {"seal": "whole", "amps": 1, "load": 0.5, "photo": False}
    post_json(
        empty_app.http, "/v1/inspections", **build_inspection("009", "clean", **attribute_values)
    )
    empty_app.http.post("/v1/inspections", json=[build_inspection("007", "ntl", **fields)])
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(routes, "_post_unbatched")
        (response,) = post_concurrently((empty_app.http, build_inspection("008", "ntl", **fields)))
    assert response.status_code == 201
    ignored_columns = {"id", "customer_id", "customer_no", "import_id", "recorded_at"}
    query = select(*(column for column in inspections.c if column.name not in ignored_columns))
    with empty_app.database.snapshot() as snapshot:
        unbatched, batched = snapshot.execute(query.filter_by(outcome="ntl"))
    assert unbatched == batched
