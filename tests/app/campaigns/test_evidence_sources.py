"""The lead sources `unbilled` and `balance`, on data with known losses."""

import re

import polars as pl
import pytest
from sqlalchemy import select, update

from app.db.dataframes import encode_parquet
from app.modeling.scoring.tables import score_runs, score_segments
from models.features.direct_evidence import EVIDENCE_SCHEMA
from tests.app.campaigns.evidence_data import (
    BALANCE_IDS,
    HONEST_IDS,
    IDLE_IDS,
    UNBILLED_IDS,
    import_inactive_customers,
    import_transformers,
)
from tests.app.campaigns.helpers import create_campaign_report, list_lead_ids
from tests.app.fieldwork import build_inspection


def list_source_ids(report, source):
    return sorted(lead["customer_id"] for lead in report["leads"] if lead["source"] == source)


def get_lead(report, customer_id):
    return next(lead for lead in report["leads"] if lead["customer_id"] == customer_id)


def assert_first_reason(lead, category):
    categories = [reason["category"] for reason in lead["reasons"]]
    assert (categories[0], len(set(categories))) == (category, 5)
    assert not lead["reasons"][0]["unremarkable"]


def test_unbilled_consumers_enter_default_campaign_within_half_of_slots(empty_app):
    import_inactive_customers(empty_app)
    report = create_campaign_report(empty_app, size=5)
    assert list_source_ids(report, "unbilled") == sorted(UNBILLED_IDS[:2])
    assert set(list_lead_ids(report)[:4]) == set(UNBILLED_IDS)
    assert get_lead(report, "ended-1")["why"] == (
        "Contract ended on 30 June 2024, but still consuming: 2,400 kWh since then"
    )
    assert get_lead(report, "cut-1")["why"] == (
        "On record as disconnected since 30 June 2024, but still consuming: 1,800 kWh since then"
    )
    for lead in report["leads"][:4]:
        assert_first_reason(lead, "unbilled_consumption")
        assert lead["probability"] is None
    assert "4 eligible, 2 selected for it" in report["notes"][-1]

    # A run from before the evidence columns has the same key.
    with empty_app.database.transaction() as connection:
        scores = pl.read_parquet(connection.scalar(select(score_segments.c.content)))
        content = encode_parquet(scores.drop(*EVIDENCE_SCHEMA))
        connection.execute(update(score_segments).values(content=content))
        connection.execute(update(score_runs).values(checkpoint=None, shared_input_digest=None))
    report = create_campaign_report(empty_app, size=16)
    assert set(list_lead_ids(report)) == {*UNBILLED_IDS, *HONEST_IDS}
    report = create_campaign_report(empty_app, size=18, no_unbilled=True)
    assert list_source_ids(report, "unbilled") == []
    assert all("no other customer was left" in get_lead(report, id_)["why"] for id_ in IDLE_IDS)
    # The status of this customer is still active, although the contract has ended.
    report = create_campaign_report(empty_app, size=15, contract_status="active")
    assert "no other customer was left" in get_lead(report, "ended-idle")["why"]


def test_evidence_respects_quotas_exemptions_tips_and_as_of(empty_app):
    import_inactive_customers(empty_app)
    report = create_campaign_report(empty_app, size=4, quota="Coast=2")
    assert list_source_ids(report, "unbilled") == ["ended-1", "ended-2"]
    report = create_campaign_report(empty_app, size=8, as_of="2024-09-01")
    assert "800 kWh" in get_lead(report, "ended-1")["why"]
    empty_app.run_command("do-not-visit", "add", "ended-1", reason="In a dispute")
    for customer_id in (*HONEST_IDS[:4], "cut-1"):
        empty_app.run_command("tips", "add", customer_id, note="A cable")
    report = create_campaign_report(empty_app, size=8)
    assert list_source_ids(report, "unbilled") == sorted(UNBILLED_IDS[1:])
    assert list_source_ids(report, "tip") == HONEST_IDS[:4]
    assert get_lead(report, "cut-1")["why"].endswith("since then. A tip: A cable")
    report = create_campaign_report(empty_app, size=4, random_share=0.5, seed=1)
    assert [len(list_source_ids(report, source)) for source in ("random", "tip")] == [2, 2]


def test_evidence_sets_rank_and_forecast_and_outcomes_update_them(trained_app):
    import_inactive_customers(trained_app)
    scores = dict(trained_app.export_table("score").select("customer_id", "score").rows())
    options = {"size": 10, "rest_days": 0, "where": "customer_id>c1"}
    report = create_campaign_report(trained_app, **options)
    assert set(list_lead_ids(report)[:4]) == set(list_source_ids(report, "unbilled"))
    lead = get_lead(report, "ended-1")
    assert_first_reason(lead, "unbilled_consumption")
    assert lead["score"] == scores["ended-1"]
    assert lead["probability"] >= 0.85
    assert lead["expected_recovery"] >= 0.85 * 2400
    for customer_id, has_evidence in (("ended-1", True), ("C0000001", False)):
        query = {"id": customer_id, "utility": "electricity"}
        fragment = trained_app.http.get("/console/parts/score", params=query).raise_for_status()
        assert ("by the model alone" in fragment.text) == has_evidence
    forecast = report["forecast"]
    assert forecast["hits"] == pytest.approx(sum(lead["probability"] for lead in report["leads"]))
    (point,) = (point for point in forecast["profit_curve"] if point["size"] == 10)
    assert point["hits"] == pytest.approx(forecast["hits"])

    outcomes = {"ended-1": "clean", "cut-1": "vacant", "ended-2": "ntl", "cut-2": "no_access"}
    trained_app.import_records("inspections", [build_inspection(*row) for row in outcomes.items()])
    results = trained_app.run_command("campaign", "results", report["id"])
    (group,) = (group for group in results["by_source"] if group["group"] == "unbilled")
    assert (group["leads"], group["decided"], group["hits"]) == (4, 2, 1)
    report = create_campaign_report(trained_app, **options)
    assert set(list_lead_ids(report)) & set(UNBILLED_IDS) == {"cut-2"}
    assert get_lead(report, "cut-2")["probability"] == pytest.approx((8.5 + 1) / (10 + 3))


@pytest.mark.slow
def test_attributed_meters_share_slots_with_unbilled_and_have_chart(empty_app):
    import_inactive_customers(empty_app)
    daily_losses = import_transformers(empty_app)
    request = {"size": 8, "drop_rejected": True}
    job = empty_app.run_job(empty_app.http.post("/v1/campaigns", json=request))
    path = f"/v1/campaigns/{job['result']['id']}/report"
    report = empty_app.http.get(path).json()
    assert list_source_ids(report, "balance") == BALANCE_IDS
    assert list_source_ids(report, "unbilled") == sorted(UNBILLED_IDS[:2])
    for customer_id, daily_loss in daily_losses.items():
        assert_first_reason(get_lead(report, customer_id), "transformer_imbalance")
        why = get_lead(report, customer_id)["why"]
        assert why.startswith(f"Transformer {customer_id[:3]} ")
        amount = re.search(r"about (\S+) kWh a day from 3 September to 31 December 2024", why)
        assert float(amount[1]) == pytest.approx(daily_loss, rel=0.1)
    html = empty_app.http.get(path, params={"format": "html"}).text
    assert sorted(re.findall(r"Transformer (\w+) lost, kWh a day", html)) == ["T17", "T18"]
    for customer_id, has_chart in (("T17-0", True), ("T17-1", False)):
        query = {"id": customer_id, "utility": "electricity"}
        fragment = empty_app.http.get("/console/parts/balance", params=query)
        assert (fragment.status_code, "<svg" in fragment.text) == (200, has_chart)

    empty_app.import_records("inspections", [build_inspection("T17-0", "clean")])
    report = create_campaign_report(empty_app, size=8, rest_days=0, no_unbilled=True)
    assert list_source_ids(report, "balance") == ["T18-0"]
    assert "T17-0" not in list_lead_ids(report)
    report = create_campaign_report(empty_app, size=8, no_balance=True)
    assert list_source_ids(report, "unbilled") == sorted(UNBILLED_IDS)
