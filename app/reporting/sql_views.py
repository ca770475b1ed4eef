"""The read-only SQL views for BI tools, built from the queries that the API runs.

Their columns are public: add one only at the end of its view, and never rename or remove one.
Migrations create no view. `migrations/env.py` detaches the views before them and defines them
again afterwards, so a changed definition needs a migration, which may be empty.
"""

from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, Select, case, func, select, text, true
from sqlalchemy.schema import CreateSchema, CreateView

from app.campaigns.fieldwork.outcomes import select_lead_outcomes
from app.campaigns.prices.queries import build_lowercase
from app.campaigns.tables import campaigns, leads
from app.records.customers.service import select_current_versions
from app.records.inspections.tables import findings, inspections
from app.reporting.campaign_results.inspection_results import select_inspection_results

VIEW_SCHEMA = "meterhound_bi"
VIEW_NAMES = ("customers", "inspections", "leads", "results")
# For each view: a statement that keeps its columns, and makes it depend on no table.
_SELECT_DETACHING_STATEMENTS = text("""
    SELECT format('CREATE OR REPLACE VIEW %s AS SELECT %s WHERE false', attrelid::regclass,
        string_agg(format('NULL::%s AS %I', format_type(atttypid, atttypmod), attname), ', '
            ORDER BY attnum))
    FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
    WHERE relnamespace = to_regnamespace(:schema) AND relname = ANY(:names) AND relkind = 'v'
    GROUP BY attrelid
""")
# Postgres's `\s` matches only ASCII under the C locale.
_SEPARATOR_PATTERN = r"[\s_\u0085\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+"


def detach_views(connection: Connection) -> None:
    """Make the views empty, so that tables can be altered or dropped until `define_views`.

    Dropping them instead would lose their grants, and fail if a user's own view reads them.
    """
    parameters = {"schema": VIEW_SCHEMA, "names": list(VIEW_NAMES)}
    for statement in connection.scalars(_SELECT_DETACHING_STATEMENTS, parameters).all():
        connection.exec_driver_sql(statement)


def define_views(connection: Connection) -> None:
    """Create or replace the views. They embed the configured time zone."""
    if not connection.scalar(select(func.to_regnamespace(VIEW_SCHEMA))):
        connection.execute(CreateSchema(VIEW_SCHEMA))
    queries = _select_customers(), _select_inspections(), _select_leads(), _select_results()
    for name, query in zip(VIEW_NAMES, queries, strict=True):
        # Postgres would let a write pass through a view of one table, but not of a subquery.
        rows = select(query.subquery())
        connection.execute(CreateView(rows, name, schema=VIEW_SCHEMA, or_replace=True))


def _select_customers() -> Select[*tuple[Any, ...]]:
    return select(
        *select_current_versions()
        .subquery()
        .c[
            *("customer_id", "utility", "region", "district", "tariff", "contract_status"),
            *("contract_start", "contract_end", "contracted_power_kw", "meter_type"),
            *("meter_installed_on", "transformer_id", "name", "address", "latitude", "longitude"),
            *("valid_from", "attributes"),
        ]
    )


def _select_inspections() -> Select[*tuple[Any, ...]]:
    return select(
        *inspections.c["id", "inspection_id", "customer_id", "utility", "inspected_on", "outcome"],
        _build_loss_type(inspections),
        *inspections.c[
            *("finding", "recovered", "billed_amount", "collected_amount", "case_status"),
            *("inspector", "notes", "campaign_id", "presumed", "meter_id", "meter_index"),
            *("site_address", "site_latitude", "site_longitude", "recorded_at", "recorded_by"),
            "attributes",
        ],
    )


def _select_leads() -> Select[*tuple[Any, ...]]:
    """Select the leads without `why`, which quotes tips and so may name an informant."""
    query = select_lead_outcomes(true()).add_columns(
        campaigns.c.name.label("campaign_name"),
        campaigns.c.status.label("campaign_status"),
        campaigns.c.as_of,
        *leads.c["score", "expected_recovery"],
        *(leads.c.customer[name].as_string().label(name) for name in ("region", "tariff")),
    )
    rows = query.subquery()
    return select(
        *rows.c[
            *("campaign_id", "rank", "campaign_name", "campaign_status", "as_of", "customer_id"),
            *("utility", "region", "tariff", "source", "score", "probability", "likely_type"),
            *("expected_recovery", "state", "inspector", "day", "stop", "visits", "visit_id"),
            *("inspected_on", "outcome"),
        ],
        _build_loss_type(rows),
        *rows.c["recovered", "removal_cause", "removed_at"],
    )


def _select_results() -> Select[*tuple[Any, ...]]:
    rows = select_inspection_results().subquery()
    return select(
        *rows.c[
            *("id", "customer_id", "utility", "inspected_on", "campaign_id", "rank", "source"),
            *("region", "tariff", "inspector", "outcome"),
        ],
        _build_loss_type(rows),
        *rows.c[
            *("is_decided", "is_hit", "recovered", "case_status", "billed_amount"),
            *("actual_revenue", "modelled_revenue", "disputed_amount", "written_off_amount"),
            "cost",
        ],
    )


def _build_loss_type(source: FromClause) -> ColumnElement[str]:
    """Build the `ntl_type` that `fill_loss_types` gives a row of `source`."""
    spaced = func.regexp_replace(build_lowercase(source.c.finding), _SEPARATOR_PATTERN, " ", "g")
    mapped = select(findings.c.ntl_type).where(findings.c.finding == func.btrim(spaced, " ."))
    derived = case((source.c.outcome == "ntl", mapped.scalar_subquery()))
    return func.coalesce(source.c.ntl_type, derived).label("ntl_type")
