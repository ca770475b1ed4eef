"""Merging partial, backdated and repeated customer rows into stored versions."""

import pytest
from polars.testing import assert_frame_equal

from tests.app.records.customers.history import get_values, read_records, subtract_days

FIRST_EXPORT = (
    "customer_id,region,tariff,contract_status,contract_end,income\n"
    "1,North,home,active,,900\n"
    "2,South,home,active,,700\n"
)
FIRST_VALUES = {"region": "North", "tariff": "home", "contract_status": "active", "income": 900}


@pytest.fixture
def loaded_app(empty_app):
    empty_app.import_records("customers", FIRST_EXPORT)
    return empty_app


def test_partial_file_keeps_absent_columns_and_clears_empty_cells(loaded_app):
    rows = "customer_id,tariff,income\n1,shop,\n2,home,700\n"
    dry_run = loaded_app.import_records("customers", rows, dry_run=True)
    assert get_values(loaded_app) == FIRST_VALUES
    for result in (dry_run, loaded_app.import_records("customers", rows)):
        assert (result["replaced"], result["unchanged"]) == (1, 1)
        assert (result["changed"], result["cleared"]) == ({"tariff": 1}, {"income": 1})
    assert get_values(loaded_app) == {
        "region": "North",
        "tariff": "shop",
        "contract_status": "active",
    }


def test_file_of_ids_creates_customers_and_changes_no_values(loaded_app):
    result = loaded_app.import_records("customers", "customer_id\n1\n3\n")
    assert (result["accepted"], result["replaced"], result["unchanged"]) == (1, 0, 1)
    assert (get_values(loaded_app), get_values(loaded_app, "3")) == (FIRST_VALUES, {})


@pytest.mark.parametrize("valid_from", ["", subtract_days(30)])
def test_replace_clears_absent_columns(loaded_app, valid_from):
    rows = f"customer_id,tariff,valid_from\n1,home,{valid_from}\n"
    result = loaded_app.import_records("customers", rows, replace=True)
    assert result["cleared"] == {"region": 1, "contract_status": 1, "income": 1}
    assert (result["changed"], get_values(loaded_app)) == ({}, {"tariff": "home"})


def test_post_distinguishes_absent_from_null_per_row(loaded_app):
    rows = [{"customer_id": "1", "tariff": "shop"}, {"customer_id": "2", "region": None}]
    result = loaded_app.http.post("/v1/customers", json=rows).json()
    assert (result["changed"], result["cleared"]) == ({"tariff": 1}, {"region": 1})
    assert get_values(loaded_app) == FIRST_VALUES | {"tariff": "shop"}
    assert get_values(loaded_app, "2") == {
        "tariff": "home",
        "contract_status": "active",
        "income": 700,
    }


def test_put_clears_absent_fields(loaded_app):
    loaded_app.http.put("/v1/customers/1", json={"tariff": "shop"}).raise_for_status()
    assert get_values(loaded_app) == {"tariff": "shop"}


@pytest.mark.parametrize("media_type", ["application/json", "application/merge-patch+json"])
def test_patch_merges(loaded_app, media_type):
    body = '{"tariff": "shop", "income": null, "floor": 3}'
    headers = {"Content-Type": media_type}
    response = loaded_app.http.patch("/v1/customers/1", content=body, headers=headers)
    assert response.json() == loaded_app.http.get("/v1/customers/1").json()
    expected = {"region": "North", "tariff": "shop", "contract_status": "active", "floor": 3}
    assert get_values(loaded_app) == expected


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("9", {"tariff": "shop"}, 404),
        ("1", {"customer_id": "2"}, 422),
        ("1", {"latitude": 91}, 422),
        ("1?utility=gas", {"utility": "water"}, 422),
        ("1", {}, 200),
    ],
)
def test_invalid_or_empty_patch_stores_nothing(loaded_app, path, body, status):
    assert loaded_app.http.patch(f"/v1/customers/{path}", json=body).status_code == status
    assert loaded_app.count_rows("customers") == 2


def test_reimported_export_adds_no_versions(loaded_app):
    assert (
        loaded_app.import_records("customers", loaded_app.export_table("export", "customers"))[
            "unchanged"
        ]
        == 2
    )
    assert loaded_app.count_rows("customers") == 2


def test_backdated_move_out_applies_after_an_undated_full_snapshot(loaded_app):
    loaded_app.import_records("customers", FIRST_EXPORT.replace("1,North,home", "1,North,shop"))
    day = subtract_days(30)
    move_out = f"customer_id,contract_status,contract_end,valid_from\n1,ended,{day},{day}\n"
    result = loaded_app.import_records("customers", move_out)
    assert result["changed"] == {"contract_status": 1, "contract_end": 1}
    changes = {"tariff": "shop", "contract_status": "ended", "contract_end": str(day)}
    assert get_values(loaded_app) == FIRST_VALUES | changes
    records = read_records(loaded_app, [day, subtract_days(29), subtract_days(-1)]).head(3)
    assert records.select("tariff", "inactive", "borrowed.tariff").rows() == [
        ("home", False, True),
        ("home", True, True),
        ("shop", True, False),
    ]


def test_first_undated_value_of_a_column_ranks_before_dated_ones(loaded_app):
    loaded_app.import_records("customers", "customer_id,tariff,district\n1,shop,Old\n")
    loaded_app.import_records(
        "customers", f"customer_id,district,valid_from\n1,New,{subtract_days(30)}\n"
    )
    assert get_values(loaded_app) == FIRST_VALUES | {"tariff": "shop", "district": "New"}


def test_dated_row_states_unchanged_values_too(loaded_app):
    for tariff, day_count in (("home", 10), ("shop", 20)):
        rows = f"customer_id,tariff,valid_from\n1,{tariff},{subtract_days(day_count)}\n"
        assert loaded_app.import_records("customers", rows)["replaced"] == 1
    assert get_values(loaded_app)["tariff"] == "home"


def test_undated_change_supersedes_a_version_dated_tomorrow(loaded_app):
    loaded_app.import_records(
        "customers", f"customer_id,tariff,valid_from\n1,shop,{subtract_days(-1)}\n"
    )
    assert (
        loaded_app.http.patch("/v1/customers/1", json={"tariff": "farm"}).json()["tariff"] == "farm"
    )


def test_row_without_utility_updates_every_per_utility_record(empty_app):
    empty_app.import_records(
        "customers", "customer_id,utility,tariff\n1,gas,heating\n1,water,garden\n"
    )
    result = empty_app.import_records("customers", "customer_id,region\n1,North\n")
    assert (result["accepted"], result["replaced"], result["unchanged"]) == (0, 1, 0)
    assert "per-utility records" in result["notes"][0]
    assert empty_app.export_table("export", "customers").select(
        "utility", "tariff", "region"
    ).rows() == [
        ("gas", "heating", "North"),
        ("water", "garden", "North"),
    ]


def test_per_utility_record_inherits_the_columns_that_it_never_stated(loaded_app):
    result = loaded_app.import_records(
        "customers", "customer_id,utility,tariff,income\n1,gas,heating,\n"
    )
    assert (result["changed"], result["cleared"]) == ({"tariff": 1}, {"income": 1})
    loaded_app.import_records("customers", "customer_id,region,tariff,income\n1,West,shop,5\n")
    expected = {"region": "West", "tariff": "heating", "contract_status": "active"}
    assert get_values(loaded_app, utility="gas") == expected
    record = read_records(loaded_app, [subtract_days(-1)], "gas").row(0, named=True)
    assert {name: record[name] for name in expected} == expected
    listed = loaded_app.http.get("/v1/customers", params={"region": "West", "tariff": "heating"})
    assert [row["utility"] for row in listed.json()["items"]] == ["gas"]


def test_put_of_a_per_utility_record_clears_inherited_values(loaded_app):
    loaded_app.http.put("/v1/customers/1", json={"utility": "gas", "tariff": "heating"})
    assert get_values(loaded_app, utility="gas") == {"tariff": "heating"}
    assert get_values(loaded_app) == FIRST_VALUES


def test_undo_restores_every_earlier_state(loaded_app):
    deliveries = [
        "customer_id,tariff\n1,shop\n",
        "customer_id,utility,tariff\n1,gas,heating\n",
        "customer_id,region,floor\n1,West,3\n2,,\n",
        f"customer_id,contract_status,income,valid_from\n1,ended,,{subtract_days(30)}\n",
        f"customer_id,utility,district,valid_from\n1,gas,Old,{subtract_days(60)}\n",
    ]
    states = []
    for rows in deliveries:
        before = loaded_app.export_table("export", "customers", history=True)
        states.append((before, loaded_app.import_records("customers", rows)["import_id"]))
    for expected, import_id in reversed(states):
        loaded_app.run_command("imports", "undo", import_id)
        actual = loaded_app.export_table("export", "customers", history=True)
        assert_frame_equal(actual, expected, check_row_order=False)


@pytest.mark.parametrize("valid_from", ["", subtract_days(30)])
def test_repeated_delivery_does_not_revert_later_changes(loaded_app, valid_from):
    template = f"customer_id,tariff,valid_from\n1,{{}},{valid_from}\n2,shop,{valid_from}\n"
    first_id = loaded_app.import_records("customers", template.format("shop"))["import_id"]
    loaded_app.import_records("customers", template.format("farm"))
    result = loaded_app.import_records("customers", template.format("shop"))
    assert (result["unchanged"], get_values(loaded_app)["tariff"]) == (2, "farm")
    (note,) = result["notes"]
    assert note.startswith(f"1 row: not applied, since this delivery repeats import {first_id} ")
    assert "valid_from" in note

    loaded_app.import_records(
        "customers", f"customer_id,tariff,valid_from\n1,shop,{subtract_days(0)}\n"
    )
    assert get_values(loaded_app)["tariff"] == "shop"
