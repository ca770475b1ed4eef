"""The SQL views for BI tools: their figures, their privileges, and restores and migrations."""

import re
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest
from psycopg.conninfo import make_conninfo
from psycopg.rows import dict_row
from pydantic_core import to_jsonable_python

from app.reporting.sql_views import VIEW_NAMES, VIEW_SCHEMA, define_views, detach_views
from tests.app.fieldwork import build_inspection, insert_draft_campaign, post_json
from tests.app.harness import AppHarness

GUIDE = (Path(__file__).parents[3] / "docs" / "how-to" / "data-out.md").read_text()
GRANTS, RESULTS_QUERY = re.findall(r"```sql\n(.*?)```", GUIDE, re.DOTALL)


def query_rows(url, statement):
    with psycopg.connect(url, row_factory=dict_row) as connection:
        cursor = connection.execute(statement)
        return to_jsonable_python(cursor.fetchall()) if cursor.description else None


def read_views(url):
    return {
        name: query_rows(url, f"SELECT * FROM {VIEW_SCHEMA}.{name} ORDER BY 1, 2")
        for name in VIEW_NAMES
    }


def create_bi_role(harness):
    """Run the guide's grants, and return the role's URL. Roles are shared between databases."""
    role = f"bi_{uuid4().hex}"
    query_rows(harness.database.url, re.sub(r"\bbi\b", role, GRANTS))
    return make_conninfo(harness.database.url, user=role)


def assert_rows_match(view_rows, api_rows, key, min_column_count):
    expected = {row[key]: row for row in api_rows}
    assert sorted(row[key] for row in view_rows) == sorted(expected)
    for row in view_rows:
        names = row.keys() & expected[row[key]].keys()
        assert len(names) >= min_column_count
        assert {name: row[name] for name in names} == {
            name: expected[row[key]][name] for name in names
        }


@pytest.fixture
def app(empty_app):
    http = empty_app.http
    customers = [{"customer_id": name, "region": "North"} for name in "abcde"]
    http.post("/v1/customers", json=customers).raise_for_status()
    http.patch("/v1/customers/a", json={"region": "South"}).raise_for_status()
    prices = {"price": 0.2, "collection_rate": 0.5, "visit_cost": 10}
    http.put("/v1/prices/electricity", json=prices).raise_for_status()
    http.put("/v1/findings/conexión ilegal", json={"ntl_type": "FB"}).raise_for_status()
    post_json(http, "/v1/tips", customer_id="a", note="From the informant")
    lead_rows = [{"customer_id": name, "why": "A tip: From the informant"} for name in "abcd"]
    campaign = insert_draft_campaign(empty_app, lead_rows)
    post_json(http, f"{campaign}/approve")
    post_json(http, f"{campaign}/remove", customers=["d"], reason="Demolished")
    paid = {"billed_amount": 300, "collected_amount": 250, "case_status": "paid"}
    visits = [
        build_inspection("a", "ntl", finding="CONEXIÓN_\u00a0ilegal.", recovered=1000),
        build_inspection("b", "no_access"),
        build_inspection("b", "ntl", ntl_type="MT", recovered=2000, **paid),
        build_inspection("c", "clean"),
        build_inspection("e", "ntl", recovered=500),
        build_inspection("e", "clean", inspection_id="voided"),
    ]
    http.post("/v1/inspections", json=visits).raise_for_status()
    http.delete("/v1/inspections/voided").raise_for_status()
    post_json(
        empty_app.create_client("inspector"), "/v1/inspections", **build_inspection("?", "ntl")
    )
    return empty_app


def test_views_equal_the_api_and_are_all_that_the_role_can_read(app):
    url = create_bi_role(app)
    views = read_views(url)
    assert "informant" not in str(views)
    customers = app.http.get("/v1/customers").json()["items"]
    assert_rows_match(views["customers"], customers, "customer_id", 17)
    accepted = app.http.get("/v1/inspections?review_status=accepted").json()["items"]
    assert_rows_match(views["inspections"], accepted, "id", 21)
    assert_rows_match(views["leads"], app.http.get("/v1/campaigns/1/leads").json(), "rank", 18)
    assert {row["ntl_type"] for row in views["results"]} == {"FB", "MT", None}
    for name, rows in views.items():
        (documented,) = re.findall(rf"^\| `{name}` \|.*", GUIDE, re.MULTILINE)
        assert re.findall(r"`(\w+)`", documented.split("|")[3]) == list(rows[0])

    # Revenue: 1,000 kWh at 0.2 and a collection rate of 0.5, and a payment of 250.
    expected = {"visits": 4, "decided": 3, "hits": 2, "recovered": 3000, "revenue": 350, "cost": 40}
    for figures in (*query_rows(url, RESULTS_QUERY), app.http.get("/v1/results").json()["total"]):
        assert {name: figures[name] for name in expected} == expected

    privileges = """
        SELECT oid::regclass::text AS name FROM pg_class
        WHERE relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema')
        AND relkind IN ('r', 'v') AND has_table_privilege(oid, 'SELECT, INSERT, UPDATE, DELETE')
    """
    readable_names = {row["name"] for row in query_rows(url, privileges)}
    assert readable_names == {f"{VIEW_SCHEMA}.{name}" for name in VIEW_NAMES}
    for name in readable_names:
        with pytest.raises(psycopg.Error, match="cannot delete from view"):
            query_rows(app.database.url, f"DELETE FROM {name}")


def test_views_survive_a_migration_and_a_restore(app, create_database, tmp_path):
    url = create_bi_role(app)
    expected = read_views(url)
    query_rows(app.database.url, f"CREATE VIEW own_view AS TABLE {VIEW_SCHEMA}.results")
    with app.database.transaction() as connection:
        detach_views(connection)
        # Postgres refuses this for a column that a view reads.
        connection.exec_driver_sql("ALTER TABLE inspections ALTER outcome TYPE text")
        define_views(connection)
    app.run_command("migrate")
    assert read_views(url) == expected
    assert app.count_rows("own_view") == 5

    app.run_command("backup", out=tmp_path / "backup")
    with create_database() as database:
        restored = AppHarness(database, tmp_path)
        restored.run_command("restore", tmp_path / "backup")
        assert read_views(create_bi_role(restored)) == expected
