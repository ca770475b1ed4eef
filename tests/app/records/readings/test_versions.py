"""Fetching the stored versions that a delivery is compared with."""

from datetime import date

import polars as pl
from polars.testing import assert_frame_equal

from app.records.readings import versions
from app.records.readings.partitions import CustomerPartition


def test_packed_records_give_the_versions_of_the_segments(trained_app, monkeypatch):
    def fetch_versions():
        partition = CustomerPartition.from_customer_nos(pl.Series([1, 2, 3000], dtype=pl.Int32))
        with trained_app.database.snapshot() as connection:
            rows = versions.fetch_versions_since(
                connection, partition, "electricity", date(2024, 6, 30)
            )
        return rows.sort("customer_no", maintain_order=True)

    bill = {"period_end": "2024-06-30", "utility": "electricity", "consumption": 0.125}
    response = trained_app.http.post("/v1/readings", json={"customer_id": "C0000002", **bill})
    assert response.json()["replaced"] == 1
    assert trained_app.count_rows("packed_segments")
    rows = fetch_versions()
    assert rows["period_end"].min() == date(2024, 6, 30)
    monkeypatch.setattr(versions, "MAX_UNPACKED_CUSTOMER_COUNT", 0)
    assert_frame_equal(rows, fetch_versions(), check_exact=True)
