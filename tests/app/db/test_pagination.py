"""Keyset pagination of the list routes."""

import pytest

from app.records.readings import partitions

CUSTOMERS = [
    {"customer_id": f"c{number}", "utility": utility, "region": "NS"[number % 2]}
    for number in range(6)
    for utility in (None, "gas")
]
READINGS = [
    {"customer_id": f"c{n}", "period_end": f"2024-0{month}-01", "meter_id": meter, "consumption": n}
    for n in range(6)
    for month in (1, 2)
    for meter in (None, "M")
]
INSPECTIONS = [
    {"customer_id": f"c{n}", "inspected_on": f"2024-0{month}-01", "outcome": outcome}
    for n in range(6)
    for month, outcome in ((1, "ntl"), (2, "clean"))
]


def fetch_all_pages(http, record, **filters):
    items = []
    cursor = {}
    while True:
        page = http.get(f"/v1/{record}", params={"limit": 5, **filters, **cursor}).json()
        items += page["items"]
        if not page["next_cursor"]:
            return items
        cursor = {"cursor": page["next_cursor"]}


@pytest.mark.parametrize(
    ("record", "rows", "expected_counts"),
    [
        ("customers", CUSTOMERS, {("region", "N"): 6, ("utility", "water"): 6}),
        ("readings", READINGS, {("customer_id", "c3"): 4, ("customer_id", "x"): 0}),
        ("readings", READINGS, {("since", "2024-02-01"): 12, ("utility", "gas"): 0}),
        ("inspections", INSPECTIONS, {("outcome", "ntl"): 6, ("customer_id", "c3"): 2}),
        ("inspections", INSPECTIONS, {("until", "2024-01-01"): 6, ("customer_id", "x"): 0}),
    ],
)
def test_pagination_returns_each_matching_row_once(
    empty_app, monkeypatch, record, rows, expected_counts
):
    monkeypatch.setattr(partitions, "PARTITION_RANGE_COUNT", 1)
    if record == "readings":
        # The customers with readings then lie in two ranges.
        other_ids = [f"other{number}" for number in range(partitions.RANGE_SIZE - 3)]
        empty_app.import_records("customers", {"customer_id": other_ids})
    empty_app.import_records(record, rows)
    listed_rows = [
        {name: item[name] for name in rows[0]} for item in fetch_all_pages(empty_app.http, record)
    ]
    assert len(listed_rows) == len(rows)
    assert all(row in listed_rows for row in rows)
    for (name, value), count in expected_counts.items():
        assert len(fetch_all_pages(empty_app.http, record, **{name: value})) == count


def test_invalid_cursor_or_unknown_filter_is_rejected(empty_app):
    for record in ("customers", "readings", "inspections", "jobs"):
        for query in ("cursor=abc", "cursor=é", "regoin=N"):
            assert empty_app.http.get(f"/v1/{record}?{query}").status_code == 422
