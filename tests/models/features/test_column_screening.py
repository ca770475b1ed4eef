"""Screening and discovery of custom columns."""

import polars as pl
import pytest

from models.core.types import AttributeType
from models.features.column_discovery import discover_columns
from models.features.column_screening import get_exclusion_reason, infer_family
from models.features.custom_columns import CustomColumn

REPEATED = pl.Series(["a", "b"] * 50)
DISTINCT = pl.Series([str(10_000_000 + number) for number in range(100)])


@pytest.mark.parametrize(
    "name", ["Surname", "customerName", "Teléfono", "e-mail", "IBAN", "date_of_birth", "age", "sex"]
)
def test_exclusion_reason_is_personal_by_name(name):
    assert get_exclusion_reason(name, "text", REPEATED) == "personal"


@pytest.mark.parametrize("name", ["id", "Unnamed: 0", "meter_serial", "AccountNo", "CUPS", "lat"])
def test_exclusion_reason_is_identifying_by_name(name):
    assert get_exclusion_reason(name, "text", REPEATED) == "identifying"


@pytest.mark.parametrize(
    "name",
    [
        *("outcome", "NTL_type", "Finding", "recovered_kwh", "inspected_on", "target", "Label"),
        *("FLAG", "isFraud", "fraude", "theft_found", "inspection result", "is_loss"),
    ],
)
def test_exclusion_reason_is_outcome_by_name(name):
    assert get_exclusion_reason(name, "text", REPEATED) == "outcome"


@pytest.mark.parametrize("name", ["energy_label", "target_pressure", "tamper_flag", "line_loss"])
def test_exclusion_reason_ignores_ambiguous_words(name):
    assert get_exclusion_reason(name, "text", REPEATED) is None


@pytest.mark.parametrize("attribute_type", ["text", "integer"])
def test_exclusion_reason_is_identifying_by_values(attribute_type):
    assert get_exclusion_reason("code", attribute_type, DISTINCT) == "identifying"


@pytest.mark.parametrize("name", ["tariff_name", "building_age", "voltage", "feeder_id", "hotel"])
def test_exclusion_reason_is_none_for_descriptive_column(name):
    assert get_exclusion_reason(name, "text", REPEATED) is None


def test_exclusion_reason_is_none_for_distinct_quantity():
    assert get_exclusion_reason("floor_area", "integer", DISTINCT.str.slice(5)) is None


def test_infer_family_detects_socio_economic_names():
    names = ["median_income", "UnemploymentRate", "rooms"]
    assert [infer_family(name) for name in names] == ["socio-economic", "socio-economic", "static"]


def test_discover_columns_returns_columns_and_exclusions():
    attribute_types: dict[str, AttributeType] = {
        "rooms": "integer",
        "use": "text",
        "phone": "text",
        "empty": "text",
        "gone": "text",
    }
    rows = pl.select(rooms=pl.lit("3"), use=REPEATED, phone=REPEATED, empty=None)
    assert discover_columns(
        "customers", rows.select(pl.all().name.prefix("attribute.")), attribute_types
    ) == (
        [
            CustomColumn("customers", "rooms", "number"),
            CustomColumn("customers", "use", "category"),
        ],
        {"phone": "personal"},
    )


def test_discover_columns_keeps_eight_most_frequent_codes():
    rows = pl.DataFrame({"attribute.code": list("jihgfedcba" * 3 + "z" * 9)})
    (column,), _ = discover_columns("readings", rows, {"code": "text"})
    assert column.codes == list("zabcdefg")
