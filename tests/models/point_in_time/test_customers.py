"""The point-in-time join of customer versions."""

import polars as pl
import pytest

from models.point_in_time.customers import has_contract, join_records_as_of
from tests.models.examples import AS_OF, build_entities, build_versions, offset_to_date

RECEIVED_LATER = {"received_on": offset_to_date(100)}


def join_record(*rows, as_of=AS_OF, date_attributes=()):
    return join_records_as_of(
        build_entities([1], as_of), build_versions(rows), date_attributes
    ).row(0, named=True)


@pytest.mark.parametrize(("as_of", "tariff"), [(0, "first"), (1, "second"), (51, "third")])
def test_join_selects_version_in_force(as_of, tariff):
    record = join_record(
        {"tariff": "third", "valid_from": offset_to_date(50), "import_id": 2},
        {"tariff": "first"},
        {"tariff": "second", "valid_from": AS_OF, "import_id": 3},
        as_of=offset_to_date(as_of),
    )
    assert (record["tariff"], record["borrowed"]) == (tariff, False)


def test_join_prefers_utility_specific_version():
    specific, general = (
        {"tariff": "own", "utility": "electricity"},
        {"tariff": "any", "import_id": 2},
    )
    assert join_record(specific, general)["tariff"] == "own"


def test_join_backfills_first_received_version():
    second = {"tariff": "second", "valid_from": offset_to_date(10), "import_id": 2}
    record = join_record(second, {"tariff": "first", **RECEIVED_LATER})
    assert (record["tariff"], record["borrowed"]) == ("first", True)


def test_join_backfills_earliest_dated_version():
    later = {"tariff": "later", "valid_from": offset_to_date(20)}
    earlier = {"tariff": "earlier", "valid_from": offset_to_date(10), "import_id": 2}
    assert join_record(later, earlier)["tariff"] == "earlier"


@pytest.mark.parametrize(("installed", "masked"), [(-1, False), (0, True)])
def test_join_masks_meter_installed_from_as_of_onwards(installed, masked):
    record = join_record(
        {"meter_installed_on": offset_to_date(installed), "meter_type": "smart", **RECEIVED_LATER}
    )
    for name in ("meter_installed_on", "meter_type"):
        assert (record[name] is None, record[f"masked.{name}"]) == (masked, masked)


def test_join_does_not_flag_null_date_as_masked():
    record = join_record({"meter_type": "smart", **RECEIVED_LATER})
    assert (record["meter_type"], record["masked.meter_installed_on"]) == ("smart", False)


def test_join_treats_contract_with_future_end_as_active():
    record = join_record(
        {"contract_end": offset_to_date(5), "contract_status": "cut off", **RECEIVED_LATER}
    )
    assert (record["contract_end"], record["contract_status"]) == (None, "active")


def test_join_masks_future_date_attribute():
    row = {"attribute.sealed": "2024-01-01", "attribute.built": "1990-05-01", **RECEIVED_LATER}
    record = join_record(row, date_attributes=["sealed", "built"])
    assert (record["attribute.sealed"], record["attribute.built"]) == (None, "1990-05-01")


def test_join_keeps_entity_order_and_unmatched_entities():
    versions = build_versions(
        [{"tariff": "a"}, {"tariff": "b", "import_id": 2}, {"customer_no": 2}]
    )
    record = join_records_as_of(build_entities([9, 1, 2, 1]), versions)
    assert record.select("customer_no", "tariff").rows() == [
        (9, None),
        (1, "b"),
        (2, None),
        (1, "b"),
    ]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({}, True),
        ({"contract_end": AS_OF}, True),
        ({"contract_end": offset_to_date(-1)}, False),
        ({"contract_end": offset_to_date(-90), "contract_start": offset_to_date(-30)}, True),
        ({"contract_status": "cut off"}, False),
    ],
)
def test_has_contract_depends_on_end_and_status(row, expected):
    assert build_versions([row]).select(has_contract(pl.lit(AS_OF))).item() is expected
