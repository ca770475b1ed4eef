"""Attribution from the database: loading, caching and point-in-time selection."""

from datetime import date, timedelta
from unittest import mock

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from app.modeling.features import attribution
from app.modeling.features.service import iter_entity_features
from app.records.common.customer_keys import fetch_customer_keys_between
from app.records.readings import partitions
from app.records.snapshot import CustomerSnapshot
from models.energy_balance.attribution import windows
from models.features.attribution import ATTRIBUTION_COLUMNS

AS_OF = date(2024, 4, 15)
DAYS = pl.date_range(AS_OF - timedelta(45), AS_OF - timedelta(1), eager=True)
# Customers without a transformer put those with one in two customer ranges.
IDS = [f"c{number:04}" for number in range(1018, 1030)]
CONSUMED = np.random.default_rng(1).lognormal(2, 0.4, (len(IDS), len(DAYS))).round(2)
SUSPECT = IDS[0]


def build_days(key_column, keys, **matrices):
    rows = pl.DataFrame({key_column: keys}).join(DAYS.to_frame("period_end"), how="cross")
    return rows.with_columns(**{name: values.ravel() for name, values in matrices.items()})


@pytest.fixture
def network_app(empty_app):
    """Two transformers of six customers. The meter of `SUSPECT` records half."""
    others = [f"c{number:04}" for number in range(1018)]
    transformers = [None] * len(others) + ["T0", "T1"] * 6
    empty_app.import_records(
        "customers", {"customer_id": others + IDS, "transformer_id": transformers}
    )
    recorded = CONSUMED * np.where(np.arange(len(IDS)) == 0, 0.5, 1)[:, None]
    empty_app.import_records("readings", build_days("customer_id", IDS, consumption=recorded))
    supplied = CONSUMED.reshape(6, 2, -1).sum(axis=0) / 0.96
    empty_app.import_records(
        "supplies", build_days("transformer_id", ["T0", "T1"], supplied=supplied)
    )
    return empty_app


def load_columns(harness, as_of=AS_OF, *, is_default=False):
    with harness.database.snapshot() as connection:
        snapshot = CustomerSnapshot(harness.database, connection, "electricity")
        snapshot = snapshot.with_all_records() if is_default else snapshot
        keys = fetch_customer_keys_between(connection, 0, 2000)
        entities = keys.filter(pl.col("customer_id").is_in(IDS)).with_columns(as_of=as_of)
        rows = pl.concat(iter_entity_features(snapshot, entities, []))
    return rows.sort("customer_id").select("customer_id", *ATTRIBUTION_COLUMNS)


def test_attribution_names_the_suspect_whatever_the_partitioning(network_app, monkeypatch):
    stored = load_columns(network_app, is_default=True)
    assert stored.row(0) == (
        SUSPECT,
        pytest.approx(1, abs=0.01),
        pytest.approx(CONSUMED[0].mean() / 2, rel=0.06),
        pytest.approx(CONSUMED[0].mean() / 2, rel=0.001),
        *("T0", "day", DAYS[0], DAYS[-1], None),
    )
    assert stored["attributed_probability"][1:].max() < 0.05

    monkeypatch.setattr(partitions, "PARTITION_RANGE_COUNT", 1)
    monkeypatch.setattr(windows, "BATCH_CUSTOMER_COUNT", 1)
    assert_frame_equal(load_columns(network_app), stored, check_exact=True)
    assert load_columns(network_app, DAYS[30])["attributed_end"].unique().item() == DAYS[29]
    assert load_columns(network_app, DAYS[5])["attributed_probability"].is_nan().all()

    with network_app.database.snapshot() as connection:
        snapshot = CustomerSnapshot(network_app.database, connection, "electricity")
        keys = dict(
            fetch_customer_keys_between(connection, 0, 2000)["customer_id", "customer_no"].rows()
        )
        customer_nos = [keys[SUSPECT], keys["c0000"]]
        (series,) = attribution.load_attribution_series(snapshot, customer_nos, AS_OF).values()
    assert series["date"].to_list() == DAYS.to_list()
    for name in ("consumption", "residual"):
        assert series[name].to_numpy() == pytest.approx(CONSUMED[0] / 2, rel=0.001)


def test_stored_attribution_is_reused_until_a_write_or_an_undo(network_app, monkeypatch):
    def get_probability():
        return load_columns(network_app, is_default=True)["attributed_probability"][0]

    (suspect,) = network_app.http.get("/v1/balance").json()["suspects"]
    assert (suspect["area_id"], suspect["customer_id"]) == ("T0", SUSPECT)
    assert SUSPECT in network_app.invoke_command("balance").stdout
    assert get_probability() > 0.99
    with monkeypatch.context() as patch:
        patch.delattr(attribution, "map_window_batches")
        patch.setattr(network_app.database, "cache", type(network_app.database.cache)())
        assert get_probability() > 0.99
    corrected = build_days("customer_id", [SUSPECT], consumption=CONSUMED[0])
    result = network_app.import_records("readings", corrected)
    with monkeypatch.context() as patch:
        spy = mock.Mock(wraps=attribution.map_window_batches)
        patch.setattr(attribution, "map_window_batches", spy)
        assert get_probability() < 0.05
    assert spy.call_args.args[1]["area_id"].to_list() == ["T0"]
    assert load_columns(network_app)["attributed_probability"][0] > 0.99
    network_app.run_command("imports", "undo", result["import_id"])
    assert get_probability() > 0.99

    network_app.run_command("customer", "erase", SUSPECT, yes=True)
    assert network_app.count_rows("population_segments") == 0
