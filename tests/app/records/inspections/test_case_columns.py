"""The billed and collected amounts and the status of a case."""

from datetime import date

import polars as pl
import pytest

from app.ingestion.mappings.value_synonyms import find_exact_synonym
from app.ingestion.parsing.money import strip_currency
from app.records.changes.service import fetch_changes, get_checkpoint
from app.records.common.data_version import get_data_version
from app.records.inspections.schemas import CASE_COLUMNS
from tests.app.fieldwork import build_inspection, create_inspector_client, post_json
from tests.app.records.inspections.helpers import INSPECTION, get_history, list_inspections

BILLING = {"billed_amount": 987.65, "collected_amount": 100, "case_status": "billed"}
PATH = "/v1/inspections/V1"
STORED_ROWS = """inspection_id,customer_id,inspected_on,outcome,billed_amount
V1,007,2024-03-14,ntl,
V2,008,2024-03-14,ntl,
V3,008,2023-01-10,clean,
"""


def get_billing(http):
    return {name: http.get(PATH).json()[name] for name in CASE_COLUMNS}


def test_currency_is_stripped_only_beside_a_number(monkeypatch):
    monkeypatch.setenv("METERHOUND_CURRENCY", "BRL")
    expected = {"R$ 1.234,50": "1.234,50", "5,5\u00a0€": "5,5", "-$5": "-5", "($5)": "(5)"}
    expected |= {"S/. 12": "12", "7 BRL": "7", "USD 7": "USD 7", "7 KWH": "7 KWH", "$": "$"}
    assert strip_currency(pl.Series(list(expected))).to_list() == list(expected.values())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[("Dado de baja", "written_off"), ("Write-off", "written_off"), ("PAGO", "paid")],
        *[("Em contestação", "disputed"), ("En reclamo", "disputed"), ("Em aberto", "open")],
        *[("No pagado", None), ("Pago parcial", None), ("Cobrado", None), ("Cancelado", None)],
    ],
)
def test_only_unambiguous_status_phrases_are_translated(text, expected):
    assert find_exact_synonym("case_status", text) == expected


def test_billing_file_is_merged_without_rescoring_and_undone(empty_app, http):
    empty_app.import_records("inspections", STORED_ROWS)
    with empty_app.database.snapshot() as snapshot:
        checkpoint, version = get_checkpoint(snapshot), get_data_version(snapshot, "inspections")
    rows = """Customer ID;Inspected on;Billed amount;Collected amount;Case status
007;14/03/2024;R$ 1.234,50;R$ 1.234,50;Pago
008;14/03/2024;R$ 800,00;0;Written off
"""
    import_id = empty_app.import_records("inspections", rows, update=True)["import_id"]
    expected = [("V1", 1234.5, 1234.5, "paid"), ("V2", 800, 0, "written_off"), ("V3", *[None] * 3)]
    assert list_inspections(empty_app, "inspection_id", *CASE_COLUMNS) == expected
    with empty_app.database.snapshot() as snapshot:
        assert fetch_changes(snapshot, checkpoint).by_record == {}
        assert get_data_version(snapshot, "inspections") == version

    empty_app.run_command("imports", "undo", import_id)
    assert get_billing(http) == dict.fromkeys(CASE_COLUMNS)
    http.patch(PATH, json=BILLING | {"outcome": "clean"}).raise_for_status()
    with empty_app.database.snapshot() as snapshot:
        assert fetch_changes(snapshot, checkpoint).list_customers().to_list() == [1]
        assert get_data_version(snapshot, "inspections", before=date(2024, 3, 15)) > version


def test_doubtful_billing_files_are_refused(empty_app, http):
    empty_app.import_records("inspections", STORED_ROWS)
    for rows, message in {
        "inspection_id,billed_amount\nV1,-$5": "is not between 0 and",
        "inspection_id,billed_amount\nV1,$150.000": "may be thousands or decimals",
        "inspection_id,billed_amount\nV3,50": "never found a loss",
        "inspection_id;Valor faturado (R$)\nV1;50": 'billed_amount = "Valor faturado (R$)"',
    }.items():
        path = empty_app.write_input_file(rows)
        assert message in empty_app.run_failing_command("import", "inspections", path, update=True)
    assert list_inspections(empty_app, "billed_amount") == [(None,)] * 3


def test_repeats_and_corrections_keep_the_billing(empty_app, http):
    empty_app.import_records("inspections", STORED_ROWS)
    http.patch(PATH, json=BILLING).raise_for_status()
    assert empty_app.import_records("inspections", STORED_ROWS)["unchanged"] == 3
    assert empty_app.import_records("inspections", STORED_ROWS, update=True)["unchanged"] == 3
    original = INSPECTION | {"inspection_id": "V1"}
    assert http.post("/v1/inspections", json=original).status_code == 200
    http.put(PATH, json=original | {"outcome": "clean"}).raise_for_status()
    assert get_billing(http) == BILLING
    http.patch(PATH, json=dict.fromkeys(CASE_COLUMNS)).raise_for_status()
    assert get_billing(http) == dict.fromkeys(CASE_COLUMNS)
    # The outcome was overturned, so it may still be billed.
    http.patch(PATH, json={"billed_amount": 5}).raise_for_status()


def test_inspector_neither_sees_nor_changes_the_billing(empty_app, http):
    inspector = create_inspector_client(empty_app, "ana")
    outcome = build_inspection("007", "ntl", inspection_id="V1")
    posted = post_json(inspector, "/v1/inspections", **outcome, billed_amount=5)
    assert (posted["billed_amount"], posted["ignored_fields"]) == (None, "billed_amount")
    http.patch(PATH, json=BILLING).raise_for_status()

    worklist = inspector.get("/v1/my/worklist")
    assert '"corrected_by_office":false' in worklist.text
    assert [version["current"] for version in get_history(inspector, "V1")] == [True]
    # Not even the stored value is accepted, or an inspector could guess it.
    assert inspector.patch(PATH, json={"billed_amount": 987.65}).status_code == 403
    responses = [
        worklist,
        inspector.post("/v1/inspections", json=outcome),
        inspector.patch(PATH, json={"billed_amount": None}),
        inspector.put(PATH, json=outcome | {"notes": "Sealed"}),
        inspector.get(f"{PATH}/history"),
    ]
    assert [(response.status_code, "987.65" in response.text) for response in responses] == [
        (200, False)
    ] * 5
    assert get_billing(http) == BILLING
    assert len(get_history(http, "V1")) == 3
