"""The energy balance report and its features."""

from datetime import date, timedelta

import polars as pl
import pytest

from app.records.common.data_version import FEATURE_INPUT_RECORDS, get_data_version
from app.records.readings import partitions
from tests.app.features import build_customer_features

CUSTOMERS = """customer_id,transformer_id,Feeder ID,contract_start,contract_end
big,T1,F1,,
solar,T1,F1,,
missed,T1,F1,,
gone,T1,F1,,2024-02-29
future,T1,F1,2024-07-01,
lone,T2,F1,,
unread,T3,F2,,
read,T3,F2,,
"""
READINGS = """customer_id,period_start,period_end,consumption,exported
big,2024-04-01,2024-04-30,900,
solar,2024-04-01,2024-04-30,100,50
missed,2024-03-01,2024-03-31,62,
gone,2024-02-01,2024-02-29,500,
lone,2024-04-01,2024-04-30,300,
read,2024-04-01,2024-04-30,200,
"""
SUPPLIES = """transformer_id,feeder_id,period_start,period_end,supplied,technical_loss_share
T1,F1,2024-04-01,2024-04-30,1450,0.1
T2,,2024-04-01,2024-04-30,1000,
T3,,2024-04-01,2024-04-30,9000,
,F1,2024-04-01,2024-04-30,2500,
"""
MAY = date(2024, 5, 1)
T2 = {"transformer_id": "T2", "period_start": "2024-04-01", "period_end": "2024-04-30"}


@pytest.fixture
def network_app(empty_app):
    for record, rows in (("customers", CUSTOMERS), ("readings", READINGS), ("supplies", SUPPLIES)):
        empty_app.import_records(record, rows)
    return empty_app


def get_areas(harness, **parameters):
    response = harness.http.get("/v1/balance", params=parameters)
    assert response.status_code == 200, response.text
    return {area["area_id"]: area for area in response.json()["items"]}


def test_balance_accounts_for_exports_technical_loss_and_unread_meters(network_app):
    assert get_areas(network_app, months=1)["T1"] == {
        "rank": 3,
        "level": "transformer",
        "area_id": "T1",
        "customers": 3,
        "supplied": 1450,
        "exported": 50,
        "billed": 1000,
        "technical_loss": 145,
        "estimated": 62 / 31 * 30,
        "estimated_share": round(60 / 1060, 4),
        "unexplained": 1450 + 50 - 1000 - 60 - 145,
        "unexplained_share": round(295 / 1500, 4),
        "months": 1,
        "months_left_out": 0,
    }


def test_ranking_omits_areas_with_too_much_estimated_consumption(network_app):
    ranked = network_app.export_table("balance", months=3)
    assert ranked.select("rank", "area_id", "unexplained", "months_left_out").rows() == [
        (1, "F1", 2500 + 50 - 1300 - 60 - 150, 2),
        (2, "T2", 1000 - 300 - 40, 2),
        (3, "T1", 295, 2),
        (None, "T3", None, 3),
    ]
    imputed = ranked.select("estimated", "estimated_share").row(-1)
    assert imputed == (200, 0.5)
    assert "feeder F1" in network_app.invoke_command("balance").stdout
    assert "No area has" in network_app.invoke_command("balance", as_of="2024-04-30").stdout
    assert "no gas supplies" in network_app.run_failing_command("balance", utility="gas")


def test_customer_is_attributed_to_its_transformer_of_that_month(network_app):
    moves = "customer_id,transformer_id,valid_from\nbig,T2,2024-06-01\nunread,T9,2024-01-01\n"
    network_app.import_records("customers", moves + "big,T1,2020-01-01\n")
    rows_by_id = get_areas(network_app)
    assert [rows_by_id[area]["billed"] for area in ("T1", "T2")] == [1000, 300]
    assert rows_by_id["T3"]["unexplained"] == 9000 - 200 - 360


def test_balance_sums_across_partitions(network_app, monkeypatch):
    monkeypatch.setattr(partitions, "PARTITION_RANGE_COUNT", 1)
    ids = [f"n{number}" for number in range(1100)]
    network_app.import_records(
        "customers", {"customer_id": ids, "transformer_id": ["T2"] * len(ids)}
    )
    bills = pl.DataFrame({"customer_id": ids}).with_columns(
        period_end=date(2024, 4, 30), consumption=0.5
    )
    network_app.import_records("readings", bills)
    assert get_areas(network_app)["T2"]["unexplained"] == 660 - 550


def test_supply_correction_applies_from_recorded_on_until_undone(network_app):
    def get_unexplained(**parameters):
        return get_areas(network_app, **parameters)["T2"]["unexplained"]

    def get_unexplained_fraction(day):
        return (
            build_customer_features(network_app, day)
            .filter(customer_id="lone")["unexplained_share_3m"]
            .item()
        )

    def get_version(day):
        with network_app.database.snapshot() as connection:
            return get_data_version(connection, *FEATURE_INPUT_RECORDS, before=day)

    days = [date(2024, 5, 10), date(2024, 5, 11), date(2024, 6, 1)]
    assert [get_unexplained(), get_unexplained_fraction(days[2])] == [660, 0.66]
    before = list(map(get_version, days))
    corrected = T2 | {"supplied": 500, "recorded_on": "2024-05-10"}
    correction = network_app.import_records("supplies", [corrected])
    assert [get_version(day) - old for day, old in zip(days, before, strict=True)] == [0, 1, 1]
    assert [get_unexplained(as_of=str(day)) for day in days] == [660, 180, 180]
    assert list(map(get_unexplained_fraction, days)) == [0.66, 0.66, 0.36]
    assert (
        build_customer_features(network_app, MAY - timedelta(1))["unexplained_share_3m"]
        .is_nan()
        .all()
    )
    network_app.run_command("imports", "undo", correction["import_id"])
    assert get_unexplained() == 660
    network_app.http.post("/v1/supplies", json=T2 | {"supplied": 2000})
    assert [get_unexplained(), get_unexplained(as_of="2024-06-01")] == [1620, 660]


def test_supplies_import_is_idempotent_and_round_trips(network_app):
    assert network_app.import_records("supplies", SUPPLIES)["unchanged"] == 4
    posted = network_app.http.post("/v1/supplies", json=T2 | {"supplied": 7, "volts": 400})
    assert posted.json()["replaced"] == 1
    (listed,) = network_app.http.get("/v1/supplies?transformer_id=T2").json()["items"]
    assert [listed[name] for name in ("supplied", "volts", "recorded_on")] == [
        7,
        400,
        str(date.today()),
    ]
    assert network_app.export_table("export", "supplies", history=True).height == 5
    assert (
        network_app.import_records("supplies", network_app.export_table("export", "supplies"))[
            "unchanged"
        ]
        == 4
    )
    without_area = network_app.http.post(
        "/v1/supplies", json={"period_end": "2024-04-30", "supplied": 1}
    )
    assert "one of them is required" in without_area.text


def test_feature_description_falls_back_from_transformer_to_feeder(network_app):
    network_app.import_records(
        "customers", "customer_id,feeder_id,contract_start\nnew,F1,2024-05-01\n"
    )
    rows_by_id = {
        row["customer_id"]: row
        for row in build_customer_features(network_app, MAY).iter_rows(named=True)
    }
    areas = {name: row["balance_area"] for name, row in rows_by_id.items()}
    assert [areas[name] for name in ("big", "new")] == ["transformer T1", "feeder F1"]
    shares = [rows_by_id[name]["unexplained_share_3m"] for name in ("big", "new", "read")]
    assert shares == pytest.approx([0.2, 0.41, float("nan")], abs=0.005, nan_ok=True)


def test_balance_feature_appears_in_reasons(empty_app):
    number = pl.int_range(400)
    customers = pl.select(
        customer_id=pl.format("c{}", number), transformer_id=pl.format("T{}", number)
    )
    has_loss = number % 4 == 0
    end = date(2024, 4, 30)
    empty_app.import_records("customers", customers)
    empty_app.import_records(
        "readings", customers.select("customer_id", period_end=end, consumption=100)
    )
    empty_app.import_records(
        "supplies", customers.select("transformer_id", period_end=end, supplied=105 + 95 * has_loss)
    )
    outcome = pl.when(has_loss).then(pl.lit("ntl")).otherwise(pl.lit("clean"))
    empty_app.import_records(
        "inspections", customers.select("customer_id", inspected_on=MAY, outcome=outcome)
    )
    empty_app.run_command("train", booster="catboost", resampling="none")
    single_score = empty_app.http.get("/v1/customers/c8/score").json()
    assert single_score["reasons"][0]["family"] == "neighbourhood"
    assert "supply of transformer T8 was unexplained" in single_score["reasons"][0]["text"]
    assert (
        empty_app.export_table("score").filter(customer_id="c8")["score"].item()
        == single_score["score"]
    )


def test_negative_supply_replaces_the_stored_one(network_app):
    network_app.http.post("/v1/supplies", json=T2 | {"supplied": -20}).raise_for_status()
    assert get_areas(network_app, months=1)["T2"]["supplied"] == -20
