"""Results across campaigns."""

import io
import random
from datetime import timedelta
from typing import get_args

import polars as pl
import pytest

from app.records.inspections.schemas import CaseStatus
from app.reporting.campaign_results.schemas import Money
from app.reporting.programme_results.schemas import GroupField
from tests.app.fieldwork import (
    TODAY,
    build_inspection,
    create_inspector_client,
    insert_draft_campaign,
    post_json,
)

PRICES = {"price": 0.2, "collection_rate": 0.5, "visit_cost": 10}
ADDITIVE_FIELDS = ("visits", "decided", "hits", "recovered", *Money.model_fields)
DAYS = [TODAY - timedelta(age) for age in (80, 40, 0)]


def get_results(client, **query):
    response = client.get("/v1/results", params=query)
    assert response.is_success, response.text
    return response.json()


def index_groups(results, *fields):
    return {row["group"]: tuple(row[name] for name in fields) for row in results["groups"]}


def sum_fields(rows, fields=ADDITIVE_FIELDS):
    return {name: sum(row[name] for row in rows) for name in fields}


@pytest.fixture
def programme_app(empty_app):
    """An electricity campaign of four leads, a gas campaign of one, and uncounted outcomes."""
    regions = {"a": "North", "b": "North", "c": "South", "d": "South", "outside": "North"}
    empty_app.import_records(
        "customers", [{"customer_id": name, "region": region} for name, region in regions.items()]
    )
    leads = [
        {"customer_id": name, "source": source, "customer": {"region": regions[name]}}
        for name, source in zip("abcd", ["model", "model", "tip", "random"], strict=True)
    ]
    insert_draft_campaign(empty_app, leads, prices=PRICES)
    gas_prices = PRICES | {"price": 2}
    insert_draft_campaign(
        empty_app, [leads[2] | {"utility": "gas"}], utility="gas", prices=gas_prices
    )
    empty_app.http.put("/v1/prices/electricity", json=PRICES | {"visit_cost": 7})
    paid = {"billed_amount": 300, "collected_amount": 300, "case_status": "paid"}
    inspections = [
        build_inspection("a", "no_access", DAYS[0], inspector="Ana"),
        build_inspection("a", "ntl", DAYS[1], inspector="Bo", recovered=1000, ntl_type="MT"),
        # A repeat, which adds only its cost and its payment.
        build_inspection("a", "ntl", DAYS[2], recovered=1000, ntl_type="MT", collected_amount=25),
        build_inspection("b", "ntl", DAYS[0], recovered=500, finding="Voltage_bridge", **paid),
        build_inspection("c", "clean", DAYS[1], inspector="Ana"),
        build_inspection("d", "clean", DAYS[1], presumed=True),
        build_inspection("d", "ntl", DAYS[2], recovered=9000, inspection_id="voided"),
        build_inspection("outside", "ntl", DAYS[2], recovered=200),
    ]
    inspections = [row | {"utility": "electricity"} for row in inspections]
    inspections.append(build_inspection("c", "ntl", DAYS[2], utility="gas", recovered=40))
    empty_app.http.post("/v1/inspections", json=inspections).raise_for_status()
    empty_app.http.delete("/v1/inspections/voided").raise_for_status()
    inspector = create_inspector_client(empty_app, "Ana")
    pending = post_json(inspector, "/v1/inspections", **build_inspection("unknown", "ntl"))
    assert pending["review_status"] == "pending"
    return empty_app


def test_each_inspection_counts_once_in_its_group(programme_app):
    http = programme_app.http
    results = get_results(http, by="loss_type")
    assert results == programme_app.run_command("results", by="loss_type")
    total = results["total"]
    expected = {"visits": 6, "decided": 4, "hits": 3, "hit_rate": 0.75, "cost": 60}
    expected |= {"actual_revenue": 325, "modelled_revenue": 140, "net_value": 405}
    assert total == total | expected | {"recovered": None, "unit": None}
    assert total["recovered_by_utility"] == {"electricity": 1500, "gas": 40}
    assert total["interval"] == pytest.approx([0.3006, 0.9544], abs=1e-4)
    assert index_groups(results, "visits", "hits", "revenue", "hit_rate") == {
        "BM": (1, 1, 300, None),
        "MT": (2, 1, 125, None),
        "unknown": (1, 1, 40, None),
        None: (2, 0, 0, None),
    }
    assert results["omitted_visits"] == 1
    outside = get_results(http, by="campaign", utility="electricity", include_outside=True)[
        "groups"
    ][-1]
    assert (outside["visits"], outside["recovered"], outside["net_value"]) == (1, 200, 13)

    months = [f"{day:%Y-%m}" for day in DAYS]
    by_month = get_results(http, utility="electricity")
    assert index_groups(by_month, "visits", "hit_rate", "recovered", "unit") == dict(
        zip(months, [(2, 1, 500, "kWh"), (2, 0.5, 1000, "kWh"), (1, None, 0, "kWh")], strict=True)
    )
    recent = get_results(http, since=DAYS[2], by="source", include_outside=True)
    assert index_groups(recent, "visits", "hits") == {"model": (1, 0), "tip": (1, 1), None: (1, 1)}
    early = get_results(http, until=DAYS[1], by="inspector")
    assert index_groups(early, "visits", "hits") == {"Ana": (2, 0), "Bo": (1, 1), None: (1, 1)}
    assert http.get(f"/v1/results?since={DAYS[1]}&until={DAYS[0]}").status_code == 422

    key = programme_app.run_command("keys", "create", name="north", role="viewer", region="north")
    response = http.get(
        "/v1/results?by=region&include_outside=true",
        headers={"Authorization": f"Bearer {key['key']}"},
    )
    assert index_groups(response.json(), "visits", "revenue") == {"North": (5, 445)}


def test_table_has_a_row_per_group_and_energy_per_utility(programme_app):
    download = programme_app.http.get("/v1/results?by=region&format=csv")
    table = pl.read_csv(io.BytesIO(download.content))
    columns = ("region", "recovered", "recovered_electricity", "recovered_gas", "net_value")
    expected = [("North", None, 1500, 0, 385), ("South", None, 0, 40, 20)]
    assert table.select(columns).rows() == expected
    assert programme_app.export_table("results", by="region").select(columns).rows() == expected
    text = programme_app.invoke_command("results").stdout
    assert "75% (30% to 95%)" in text
    assert "1 visit belongs to no campaign" in text


def test_inspection_outside_campaigns_has_the_current_record_of_its_utility(empty_app):
    records = [
        {"region": "Old", "tariff": "A", "valid_from": "2020-01-01"},
        {"region": "New", "tariff": "B", "valid_from": "2021-01-01"},
        {"tariff": "G", "utility": "gas", "valid_from": "2020-06-01"},
    ]
    for record in records:
        empty_app.import_records("customers", [{"customer_id": "a", **record}])
    empty_app.http.put("/v1/prices/electricity", json=PRICES | {"tariff_prices": {"b": 3}})
    inspections = [
        build_inspection("a", "ntl", utility=name, recovered=100) for name in ("electricity", "gas")
    ]
    empty_app.http.post("/v1/inspections", json=inspections).raise_for_status()
    by_tariff = get_results(empty_app.http, by="tariff", include_outside=True)
    assert index_groups(by_tariff, "revenue", "net_value") == {"B": (150, 140), "G": (None, None)}
    by_region = get_results(empty_app.http, by="region", include_outside=True)
    fields = ("visits", "unpriced_visits", "cost", "net_value")
    assert index_groups(by_region, *fields) == {"New": (2, 1, 10, None)}


def test_results_without_inspections_are_zero(empty_app):
    results = get_results(empty_app.http)
    assert results["groups"] == []
    assert (results["total"]["visits"], results["total"]["hit_rate"]) == (0, None)
    assert empty_app.http.get("/v1/results?format=csv").text.startswith("month,visits,")
    assert "No inspections" in empty_app.invoke_command("results").stdout


def generate_inspection(generator, customer_id, day):
    outcome = generator.choice(["ntl", "ntl", "clean", "no_access", "vacant"])
    fields = {
        "inspector": generator.choice(["Ana", "Bo", None]),
        "campaign_id": generator.choice(["1", "2", "legacy", None, None, None]),
        "presumed": outcome == "clean" and generator.random() < 0.3,
    }
    if outcome == "ntl":
        amounts = ("recovered", "billed_amount", "collected_amount")
        fields |= {name: generator.choice([None, generator.randrange(900)]) for name in amounts}
        fields["case_status"] = generator.choice([None, None, *get_args(CaseStatus)])
        fields["ntl_type"] = generator.choice([None, "MT", "BM"])
    return build_inspection(customer_id, outcome, day, **fields)


@pytest.mark.parametrize("seed", range(2))
def test_groups_add_up_and_the_total_equals_the_campaigns_results(empty_app, seed):
    generator = random.Random(seed)
    http = empty_app.http
    customers = [
        {
            "customer_id": str(number),
            "region": generator.choice(["North", "South", None]),
            "tariff": generator.choice(["A", "B", None]),
        }
        for number in range(90)
    ]
    empty_app.import_records("customers", customers)
    http.put("/v1/prices/electricity", json=PRICES | {"tariff_prices": {"b": 0.7}})
    paths, inspection_count = [], 0
    # A point-in-time campaign keeps the leads that were inspected before its creation.
    request = {"as_of": "2025-01-01"}
    days = iter(TODAY - timedelta(age) for age in range(120, 0, -15))
    for prices in (PRICES | {"tariff_prices": {"a": 0.3}}, None):
        leads = [
            {
                "customer_id": customer["customer_id"],
                "source": generator.choice(["model", "random"]),
                "customer": customer,
            }
            for customer in generator.sample(customers, 60)
        ]
        paths.append(insert_draft_campaign(empty_app, leads, prices=prices, request=request))
        removed_ids = [lead["customer_id"] for lead in leads[:5]]
        post_json(http, f"{paths[-1]}/remove", customers=removed_ids, reason="Demolished")
        inspections = [
            generate_inspection(generator, customer["customer_id"], day)
            for day in (next(days), next(days), next(days))
            for customer in generator.sample(customers, 40)
        ]
        http.post("/v1/inspections", json=inspections).raise_for_status()
        inspection_count += sum(not row["presumed"] for row in inspections)
        post_json(http, f"{paths[-1]}/close")

    fields = (*ADDITIVE_FIELDS, "hits_without_recovery")
    campaigns = [http.get(f"{path}/results").json() for path in paths]
    results = get_results(http, by="campaign")
    assert results["total"]["visits"] + results["omitted_visits"] == inspection_count
    outside = get_results(http, by="campaign", include_outside=True)["groups"][-1]
    assert outside["visits"] == results["omitted_visits"]
    assert min(results["total"]["hits"], outside["hits"]) > 10
    for group, campaign in zip(results["groups"], campaigns, strict=True):
        assert sum_fields([group], fields) == pytest.approx(sum_fields([campaign], fields))
    for group in get_results(http, by="region")["groups"]:
        rows = [
            row for each in campaigns for row in each["by_region"] if row["group"] == group["group"]
        ]
        assert sum_fields([group]) == pytest.approx(sum_fields(rows))

    expected = pytest.approx(sum_fields([*campaigns, outside], fields))
    for by in get_args(GroupField):
        grouped = get_results(http, by=by, include_outside=True)
        assert sum_fields(grouped["groups"], fields) == expected
        assert sum_fields([grouped["total"]], fields) == expected
