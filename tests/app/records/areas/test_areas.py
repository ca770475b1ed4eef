"""Importing and listing area attributes, and their effect on features."""

from datetime import date, timedelta

from app.records.areas.service import AREAS
from tests.app.features import build_customer_features

CUSTOMERS = """customer_id,region,district,Mean Income,valid_from
a,León,Old Town,,2020-01-01
b,South,Old Town,,2020-01-01
c,León,Hills,,2020-01-01
d,León,Old Town,4,2020-01-01
e,,,,2020-01-01
"""
TOMORROW = date.today() + timedelta(1)


def get_counts(result):
    return [result[name] for name in ("accepted", "replaced", "unchanged", "rejected")]


def get_feature_values(harness, name, as_of=date(2024, 1, 1)):
    return build_customer_features(harness, as_of)[f"customer.{name}"].to_list()


def test_most_specific_area_value_takes_precedence_in_any_case(empty_app):
    empty_app.import_records("areas", "region,mean_income,climate\nLEÓN,1,Csb\n")
    empty_app.import_records("areas", "region,district,mean_income\n,old town,2\nleón,OLD TOWN,3\n")
    empty_app.import_records("customers", CUSTOMERS)
    assert get_feature_values(empty_app, "mean_income") == ["3", "2", "1", "4", None]
    assert get_feature_values(empty_app, "climate") == ["Csb", None, "Csb", "Csb", None]


def test_features_use_value_in_force_or_backfill_the_first(empty_app):
    empty_app.import_records("customers", CUSTOMERS)
    empty_app.import_records(
        "areas", "region,valid_from,jobs\nLeón,2021-01-01,1\nLeón,2022-01-01,2\n"
    )
    assert get_counts(empty_app.import_records("areas", "region,jobs\nleón,3\n")) == [0, 1, 0, 0]
    as_of_dates = [date(2021, 1, 1), date(2022, 1, 1), date(2022, 1, 2), date.today(), TOMORROW]
    assert [get_feature_values(empty_app, "jobs", as_of)[0] for as_of in as_of_dates] == [
        "1",
        "1",
        "2",
        "2",
        "3",
    ]
    backfilled_flags = [
        build_customer_features(empty_app, as_of)["borrowed.attribute.jobs"][0]
        for as_of in as_of_dates[:2]
    ]
    assert backfilled_flags == [True, False]
    empty_app.import_records("areas", "district,valid_from,jobs\nOld Town,2023-01-01,9\n")
    assert [get_feature_values(empty_app, "jobs", as_of)[0] for as_of in as_of_dates[2:]] == [
        "2",
        "9",
        "9",
    ]


def test_backfilled_date_after_as_of_is_masked(empty_app):
    empty_app.import_records("customers", CUSTOMERS)
    empty_app.import_records("areas", "region,rewired\nLeón,2024-06-01\nSouth,2023-06-01\n")
    assert [months is None for months in get_feature_values(empty_app, "rewired")[:2]] == [
        True,
        False,
    ]


def test_area_imports_merge_and_round_trip(empty_app):
    incomes = "region,income\nNorth,1\nNORTH,1\nSouth,2\n"
    climates = "region,climate\nnorth,Cfb\n"
    assert get_counts(empty_app.import_records("areas", incomes)) == [2, 0, 1, 0]
    assert get_counts(empty_app.import_records("areas", climates)) == [1, 0, 0, 0]
    assert get_counts(empty_app.import_records("areas", incomes)) == [0, 0, 3, 0]
    assert empty_app.export_table("export", "areas").select("income", "climate").row(0) == (
        1,
        "Cfb",
    )
    change = empty_app.import_records("areas", "region,income\nNorth,5\nSouth,2\n")
    assert get_counts(change) == [0, 1, 1, 0]
    for options, expected in (({}, [None, 5, 2]), ({"history": True}, [1, 5, 2])):
        exported = empty_app.export_table("export", "areas", **options)
        assert exported["income"].to_list() == expected
        assert get_counts(empty_app.import_records("areas", exported)) == [0, 0, 3, 0]
    with empty_app.database.transaction() as connection:
        AREAS.undo_import(connection, change["import_id"])
    assert empty_app.export_table("export", "areas")["income"].to_list() == [1, 2]


def test_list_areas_filters_and_paginates(empty_app):
    areas = [
        {"region": region, "district": district, "jobs": 0.5}
        for region in ("Ávila", "B")
        for district in (None, "x")
    ]
    assert empty_app.http.post("/v1/areas", json=areas).json()["accepted"] == 4
    parameters = {"region": "áVILA", "limit": 1}
    first_page = empty_app.http.get("/v1/areas", params=parameters).json()
    last_page = empty_app.http.get(
        "/v1/areas", params=parameters | {"cursor": first_page["next_cursor"]}
    ).json()
    assert first_page["items"] + last_page["items"] == [
        area | {"valid_from": None} for area in areas[:2]
    ]
    assert last_page["next_cursor"] is None
    assert "one of them is required" in empty_app.http.post("/v1/areas", json={"jobs": 1}).text
