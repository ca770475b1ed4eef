"""The fast path for posted inspections must agree with the import pipeline."""

import pytest

from app.core.errors import InvalidInputError
from app.ingestion import inspection_rows
from app.ingestion.inspection_rows import build_row, flag_normalized_rows, normalize_rows
from app.records.inspections.schemas import Inspection

ATTRIBUTE_TYPES = {"seal": "text", "amps": "integer"}


def build_posted_row(**values):
    required = {"customer_id": "007", "inspected_on": "2024-01-31", "outcome": "clean"}
    return build_row(Inspection(**required), "office") | values


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, True),
        ({"notes": "Sí\nno", "recovered": 1.5, "attributes": {"seal": "cut", "amps": 3}}, True),
        ({"notes": " padded"}, False),
        ({"notes": ""}, False),
        ({"notes": "a\0b"}, False),
        ({"notes": "\ud800"}, False),
        ({"notes": "x" * 10_001}, False),
        ({"attributes": {"seal": "x" * 10_001}}, False),
        ({"inspected_on": inspection_rows.MIN_DATE.replace(year=1899)}, False),
        ({"ntl_type": "MT"}, False),
    ],
)
def test_flag_normalized_rows_agrees_with_parser(monkeypatch, values, expected):
    row = build_posted_row(**values)
    rows = [build_posted_row(notes=" "), row, build_posted_row()]
    assert flag_normalized_rows(rows, ATTRIBUTE_TYPES) == [False, expected, True]

    monkeypatch.setattr(inspection_rows, "flag_normalized_rows", lambda *_: [False])
    try:
        is_unchanged = normalize_rows([row], ATTRIBUTE_TYPES) == [row]
    except InvalidInputError:
        is_unchanged = False
    assert is_unchanged == expected
