"""Lead selection: value ranking, prices, quotas, tips, rules, random samples and exemptions."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from app.campaigns.schemas import CampaignRequest
from app.core.settings import Settings
from app.worker.runner import run_job_inline
from tests.app.campaigns.helpers import create_campaign_report, list_lead_ids
from tests.app.fieldwork import build_inspection

PRICES = {"price": 0.2, "collection_rate": 0.5, "visit_cost": 30}


def count_sources(report):
    return Counter(lead["source"] for lead in report["leads"])


def test_rank_by_value_captures_more_lost_energy(trained_app, simulation_directory):
    truth = pl.read_parquet(simulation_directory / "truth.parquet").filter(utility="electricity")
    lost_energy = dict(truth.select("customer_id", "lost_last_year").iter_rows())
    by_score, by_value = (
        create_campaign_report(trained_app, size=100, rank_by=by) for by in ("score", "value")
    )
    expected = [lead["expected_recovery"] for lead in by_value["leads"]]
    assert expected == sorted(expected, reverse=True)
    assert sum(map(lost_energy.get, list_lead_ids(by_value))) > 1.3 * sum(
        map(lost_energy.get, list_lead_ids(by_score))
    )
    assert by_value["leads"][0]["net_value"] is None
    assert trained_app.run_command("models", "show")["card"]["recovery"]["learnt"]


def test_prices_determine_net_values_profit_curve_and_size(trained_app):
    assert "cost of a visit" in trained_app.run_failing_command("campaign", "create", budget=1000)
    trained_app.run_command("prices", "set", **PRICES)
    report = create_campaign_report(trained_app, budget=30_010, rank_by="value")
    leads, forecast = report["leads"], report["forecast"]
    assert len(leads) == 1000
    assert leads[0]["net_value"] == pytest.approx(leads[0]["expected_recovery"] * 0.1 - 30)
    assert 0 < forecast["best_size"] == sum(lead["net_value"] > 0 for lead in leads) < 1000
    assert "cost more than they bring" in report["notes"][0]
    curve = {point["size"]: point["net_value"] for point in forecast["profit_curve"]}
    assert max(curve, key=curve.get) == forecast["best_size"]
    assert curve[1000] == pytest.approx(forecast["net_value"])
    low, high = forecast["hits_interval"]
    assert low < sum(lead["probability"] for lead in leads) < high
    assert forecast["optimistic"]


def test_tariff_prices_determine_ranking_net_values_and_forecast(trained_app):
    trained_app.run_command("prices", "set", **PRICES, tariff_price="DOMESTIC=1")
    report = create_campaign_report(trained_app, size=60, rank_by="value", no_unbilled=True)
    leads, forecast = report["leads"], report["forecast"]
    is_domestic = [lead["customer"]["tariff"] == "domestic" for lead in leads]
    assert 0 < sum(is_domestic) < 60
    expected = [
        lead["expected_recovery"] * (0.5 if has_own_price else 0.1) - 30
        for lead, has_own_price in zip(leads, is_domestic, strict=True)
    ]
    assert [lead["net_value"] for lead in leads] == pytest.approx(expected)
    assert expected == sorted(expected, reverse=True)
    curve = {point["size"]: point["net_value"] for point in forecast["profit_curve"]}
    assert [curve[60], forecast["net_value"]] == pytest.approx([sum(expected)] * 2)

    trained_app.run_command("prices", "set", **PRICES, no_tariff_prices=True)
    path = f"/v1/campaigns/{report['id']}"
    removal = {"customers": [leads[0]["customer_id"]], "reason": "Demolished"}
    trained_app.http.post(f"{path}/remove", json=removal).raise_for_status()
    campaign = trained_app.http.get(path).json()
    assert campaign["prices"]["tariff_prices"] == {"DOMESTIC": 1}
    assert campaign["forecast"]["net_value"] == pytest.approx(sum(expected[1:]))
    assert "expected net value" in trained_app.http.get(f"{path}/report?format=html").text


def test_quotas_are_met_exactly(trained_app):
    regions = Counter(
        lead["customer"]["region"]
        for lead in create_campaign_report(trained_app, size=60, quota="north=45")["leads"]
    )
    assert (regions["North"], regions.total()) == (45, 60)
    assert "quotas ask for 45" in trained_app.run_failing_command(
        "campaign", "create", size=10, quota="North=45"
    )
    assert create_campaign_report(trained_app, quota="Capital=7")["size"] == 7


def test_concurrent_campaigns_are_disjoint(trained_app):
    def create_campaign(_):
        return run_job_inline(
            trained_app.database, Settings(), "campaign", CampaignRequest(size=30)
        )["id"]

    with ThreadPoolExecutor(3) as pool:
        reports = [
            trained_app.run_command("campaign", "report", campaign_id)
            for campaign_id in sorted(pool.map(create_campaign, range(3)))
        ]
    assert len({customer_id for report in reports for customer_id in list_lead_ids(report)}) == 90
    assert reports[2]["counts"]["in_open_campaigns"] == 60
    assert list_lead_ids(create_campaign_report(trained_app, size=30)) == list_lead_ids(reports[0])


def test_exemption_overrides_ranking_and_tip(trained_app):
    first, second = list_lead_ids(create_campaign_report(trained_app, size=2))
    trained_app.run_command("do-not-visit", "add", first, reason="In a dispute")
    trained_app.run_command("do-not-visit", "add", second, reason="Over", until="2020-01-01")
    trained_app.run_command("tips", "add", first, note="A cable")
    report = create_campaign_report(trained_app, size=1)
    assert (list_lead_ids(report), report["counts"]["do_not_visit"]) == ([second], 1)
    trained_app.run_command("do-not-visit", "remove", first)
    assert list_lead_ids(create_campaign_report(trained_app, size=1)) == [first]


def test_exemption_withdraws_open_leads(trained_app):
    report = create_campaign_report(trained_app, size=3)
    open_id, inspected_id, expired_id = list_lead_ids(report)
    trained_app.import_records("inspections", [build_inspection(inspected_id, "clean")])
    trained_app.run_command("do-not-visit", "add", open_id, inspected_id, reason="In a dispute")
    trained_app.run_command("do-not-visit", "add", expired_id, reason="Over", until="2020-01-01")
    leads = trained_app.http.get(f"/v1/campaigns/{report['id']}/leads").json()
    assert [lead["state"] for lead in leads] == ["removed", "done", "unassigned"]


def test_tip_is_lead_until_inspected(trained_app):
    lowest_id = trained_app.export_table("score").sort("score")["customer_id"][0]
    tip = {"customer_id": lowest_id, "note": "A cable", "received_on": "2025-01-05"}
    assert (
        trained_app.http.post("/v1/tips", json=tip).json()
        == trained_app.http.post("/v1/tips", json=tip).json()
    )
    inspection = {"customer_id": lowest_id, "inspected_on": "2025-01-06", "outcome": "no_access"}
    trained_app.import_records("inspections", [inspection])
    last = create_campaign_report(trained_app, size=10)["leads"][-1]
    assert (last["customer_id"], last["source"], last["why"]) == (
        lowest_id,
        "tip",
        "A tip: A cable",
    )
    assert count_sources(create_campaign_report(trained_app, size=10, no_tips=True)) == {
        "model": 10
    }
    trained_app.import_records(
        "inspections", [inspection | {"inspected_on": "2025-01-07", "outcome": "clean"}]
    )
    assert trained_app.run_command("tips", "list") == []


def test_rule_adds_matching_leads(trained_app):
    trained_app.run_command("oracle", "set", "huge", feature="use_12m", at_least=3000)
    report = create_campaign_report(trained_app, size=20, rule="huge", rule_share=0.25)
    assert count_sources(report) == {"rule": 5, "model": 15}
    rule_leads = [lead for lead in report["leads"] if lead["source"] == "rule"]
    assert rule_leads[0]["why"] == "Meets the rule huge"
    readings = trained_app.export_table("export", "readings").filter(
        pl.col("period_end").dt.year() == 2024, utility="electricity"
    )
    assert all(
        readings.filter(customer_id=lead["customer_id"])["consumption"].mean() > 2900
        for lead in rule_leads
    )
    assert "no rule 'other'" in trained_app.run_failing_command(
        "campaign", "create", size=5, rule="other"
    )


def test_random_sample_is_unbiased_and_seeded(trained_app):
    def sample_leads(**options):
        report = create_campaign_report(trained_app, size=500, random_share=0.6, **options)
        assert count_sources(report) == {"random": 300, "model": 200}
        return {
            lead["customer_id"]: lead["score"]
            for lead in report["leads"]
            if lead["source"] == "random"
        }

    first = sample_leads(seed=1)
    median = trained_app.export_table("score")["score"].median()
    assert 0.4 < sum(score > median for score in first.values()) / 300 < 0.6
    assert sample_leads(seed=1) == first
    assert len(sample_leads().keys() & first.keys()) < 60


def test_campaign_without_labels_is_unsupervised(empty_app, simulation_directory):
    for record in ("customers", "readings"):
        empty_app.import_records(record, simulation_directory / f"{record}.parquet")
    report = create_campaign_report(empty_app, size=100)
    assert (report["model_id"], report["forecast"], count_sources(report)) == (
        None,
        None,
        {"unsupervised": 100},
    )
    assert all(lead["probability"] is lead["expected_recovery"] is None for lead in report["leads"])
    assert all(
        len(lead["reasons"]) == 5 and lead["reasons"][0]["contribution"] > 0
        for lead in report["leads"]
    )
    assert "unsupervised" in empty_app.invoke_command("campaign", "report", report["id"]).stdout
    truth = pl.read_parquet(simulation_directory / "truth.parquet").filter(utility="electricity")
    assert (
        truth.filter(pl.col("customer_id").is_in(list_lead_ids(report)))["has_loss"].mean()
        > 3 * truth["has_loss"].mean()
    )

    empty_app.import_records("inspections", simulation_directory / "inspections.parquet")
    assert "Train one first" in empty_app.run_failing_command("campaign", "create", size=5)


def test_exemption_during_campaign_creation_withdraws_lead(trained_app):
    discarded = create_campaign_report(trained_app, size=1)
    trained_app.run_command("campaign", "close", discarded["id"])

    def add_exemption(fraction, step):
        if step == "Explaining the leads":
            trained_app.run_command(
                "do-not-visit", "add", *list_lead_ids(discarded), reason="In a dispute"
            )

    result = run_job_inline(
        trained_app.database,
        Settings(),
        "campaign",
        CampaignRequest(size=2),
        progress=add_exemption,
    )
    leads = trained_app.http.get(f"/v1/campaigns/{result['id']}/leads").json()
    assert [lead["state"] for lead in leads] == ["removed", "unassigned"]
