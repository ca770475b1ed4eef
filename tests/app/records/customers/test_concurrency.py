"""Concurrent writes to one customer."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from app.records.customers import storage
from tests.app.records.customers.history import get_values, subtract_days


@pytest.mark.parametrize("file_date", ["", subtract_days(30)])
@pytest.mark.parametrize("patch_date", [None, str(subtract_days(60))])
def test_request_during_a_file_import_takes_effect_without_waiting(
    empty_app, monkeypatch, file_date, patch_date
):
    empty_app.import_records("customers", "customer_id,region,tariff\n1,North,home\n")
    client = empty_app.http
    reinfer_default_utilities = storage.reinfer_default_utilities
    body = {"region": "West", "valid_from": patch_date}
    responses = []

    def patch_after_insert(connection, versions):
        """Send the request while the file's versions are inserted but not committed."""
        monkeypatch.setattr(storage, "reinfer_default_utilities", reinfer_default_utilities)
        responses.append(pool.submit(client.patch, "/v1/customers/1", json=body).result(30))

    monkeypatch.setattr(storage, "reinfer_default_utilities", patch_after_insert)
    with ThreadPoolExecutor(1) as pool:
        empty_app.import_records(
            "customers", f"customer_id,tariff,valid_from\n1,shop,{file_date}\n"
        )
    assert [response.json()["tariff"] for response in responses] == ["home"]
    assert get_values(empty_app) == {"region": "West", "tariff": "shop"}


def test_concurrent_patches_of_different_columns_all_take_effect(empty_app):
    names = [f"column_{index}" for index in range(8)]
    client = empty_app.http
    client.put("/v1/customers/1", json=dict.fromkeys(names, "old")).raise_for_status()
    with ThreadPoolExecutor(len(names)) as pool:
        responses = pool.map(
            lambda name: client.patch("/v1/customers/1", json={name: "new"}), names
        )
        assert {response.status_code for response in responses} == {200}
    assert get_values(empty_app) == dict.fromkeys(names, "new")
