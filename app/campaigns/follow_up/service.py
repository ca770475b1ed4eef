"""Listing cases with their verdicts, and selecting those that are leads."""

from collections.abc import Mapping
from datetime import date
from typing import Any
from uuid import UUID

import polars as pl
from sqlalchemy import ColumnElement, Connection, exists, func, or_, select

from app.campaigns.follow_up.assessments import CASE_KEY, iter_assessments, load_summaries
from app.campaigns.follow_up.schemas import Case, CaseFilter, CasePage, CaseTotals, FollowUp
from app.campaigns.follow_up.wording import describe_comparison, explain_verdict
from app.campaigns.stored_messages import StoredMessages
from app.campaigns.targeting.service import select_active_exemptions
from app.campaigns.targeting.tables import do_not_visit
from app.core.clock import get_today
from app.core.errors import ConflictError
from app.db.database import Database
from app.db.dataframes import build_in_clause, read_frame
from app.db.pagination import decode_cursor, encode_cursor
from app.records.default_as_of import get_default_as_of
from app.records.inspections.schemas import AMOUNT_COLUMNS, CASE_COLUMNS, InspectionFilter
from app.records.inspections.service import build_conditions, get_inspection
from app.records.inspections.tables import IS_NOT_PRESUMED, inspections, versions
from app.records.snapshot import CustomerSnapshot
from models.core.types import Utility
from models.follow_up.assessment import SUMMARY_SCHEMA, WINDOW_NAMES
from models.follow_up.series import AFTER_MONTH_COUNT
from models.follow_up.verdicts import LEAD_VERDICTS
from models.i18n.translation import gettext

# A case is a lead only while it is followed, and has a month read this long before `as_of`.
MAX_LEAD_AGE_MONTHS = 12
_ORDER = ["inspected_on", "id"]
_COLUMNS = (
    *("id", "inspection_id", "customer_no", "customer_id", "utility", "campaign_id"),
    *("inspected_on", "outcome", "recovered", *CASE_COLUMNS),
)
# An inspection that is no longer a loss stays a case if it has an amount or a status.
_IS_CASE = IS_NOT_PRESUMED & (
    (inspections.c.outcome == "ntl")
    | (
        or_(*(column.is_not(None) for column in inspections.c[*CASE_COLUMNS]))
        & exists().where(versions.c.id == inspections.c.id, versions.c.outcome == "ntl")
    )
)
_INSPECTION_VERDICT = (
    pl.when(pl.col("outcome") != "ntl").then(pl.lit("overturned"))
    .when(pl.col("last_inspected_on") > pl.col("inspected_on")).then(pl.lit("reinspected"))
    .when(pl.col("recovered") < 0).then(pl.lit("overbilled"))
)  # fmt: skip


def list_cases(database: Database, connection: Connection, filters: CaseFilter) -> CasePage:
    """Return one page of the cases that meet `filters`, with the totals of all of them."""
    shared_fields = filters.model_dump(include={*InspectionFilter.model_fields})
    conditions = build_conditions(inspections, InspectionFilter(**shared_fields))
    cases = _load_cases(database, connection, *conditions).filter(_build_predicate(filters))
    totals = cases.select(
        pl.col(*AMOUNT_COLUMNS).sum().round(6), case_count=pl.len(), lead_count=pl.sum("is_lead")
    )
    if filters.cursor:
        last_day, last_id = decode_cursor(filters.cursor, date, UUID)
        day = pl.col("inspected_on")
        cases = cases.filter((day < last_day) | ((day == last_day) & (pl.col("id") < str(last_id))))
    page = cases.sort(_ORDER, descending=True).head(filters.limit)
    has_next_page = cases.height > page.height
    return CasePage(
        items=[Case(**_format_case(row)) for row in page.iter_rows(named=True)],
        next_cursor=encode_cursor(page[_ORDER].row(-1)) if has_next_page else None,
        totals=CaseTotals(**totals.row(0, named=True)),
    )


def get_follow_up(database: Database, connection: Connection, inspection_uuid: UUID) -> FollowUp:
    """Return the case of an accepted inspection, or raise `ConflictError` if it is not a case."""
    get_inspection(connection, inspection_uuid)
    cases = _fetch_cases(connection, inspections.c.id == inspection_uuid)
    if cases.is_empty():
        raise ConflictError(gettext("Only a confirmed loss has a follow-up."))
    snapshot = CustomerSnapshot(database, connection, cases["utility"][0]).with_all_records()
    with snapshot.suspend_scope() as unscoped:
        (assessment,) = iter_assessments(unscoped, cases[CASE_KEY])
    case = _add_verdicts(snapshot, cases, assessment.summary).row(0, named=True)
    months = assessment.list_months(0)
    if case["baseline"] is None:
        months = months.with_columns(window=None)
    return FollowUp(**_format_case(case), months=months.to_dicts())


def find_leads(snapshot: CustomerSnapshot) -> dict[int, StoredMessages]:
    """Return the `why` of each case that is a lead, by `customer_no`."""
    is_selected = inspections.c.utility == snapshot.utility
    leads = _load_cases(snapshot.database, snapshot.connection, is_selected).filter("is_lead")
    return {row["customer_no"]: describe_comparison(row) for row in leads.iter_rows(named=True)}


def _load_cases(
    database: Database, connection: Connection, *conditions: ColumnElement[bool]
) -> pl.DataFrame:
    """Return `_COLUMNS`, `SUMMARY_SCHEMA` and `is_lead` of the cases that meet `conditions`."""
    cases = _fetch_cases(connection, *conditions)
    empty = cases.clear().join(pl.DataFrame(schema=SUMMARY_SCHEMA), CASE_KEY)
    frames = [empty.with_columns(is_lead=False)]
    utility: Utility
    for utility in cases["utility"].unique():
        snapshot = CustomerSnapshot(database, connection, utility).with_all_records()
        rows = cases.filter(utility=utility)
        frames.append(_add_verdicts(snapshot, rows, load_summaries(snapshot, rows)))
    return pl.concat(frames)


def _fetch_cases(connection: Connection, *conditions: ColumnElement[bool]) -> pl.DataFrame:
    """Return `_COLUMNS`, `is_exempt`, and `last_inspected_on` of the customer and utility."""
    cases = read_frame(connection, select(*inspections.c[*_COLUMNS]).where(_IS_CASE, *conditions))
    is_customer = build_in_clause(inspections.c.customer_no, cases["customer_no"].unique())
    last_days = (
        select(*inspections.c["customer_no", "utility"])
        .add_columns(func.max(inspections.c.inspected_on).label("last_inspected_on"))
        .where(is_customer, IS_NOT_PRESUMED, inspections.c.outcome != "no_access")
        .group_by("customer_no", "utility")
    )
    exemptions = select_active_exemptions().with_only_columns(do_not_visit.c.customer_no)
    exempt_nos = read_frame(connection, exemptions)["customer_no"]
    cases = cases.join(read_frame(connection, last_days), ["customer_no", "utility"], "left")
    return cases.with_columns(is_exempt=pl.col("customer_no").is_in(exempt_nos.implode()))


def _add_verdicts(
    snapshot: CustomerSnapshot, cases: pl.DataFrame, summaries: pl.DataFrame
) -> pl.DataFrame:
    """Join `summaries` to `cases`, let the inspections override them, and add `is_lead`."""
    # A utility without readings has no `as_of`, and no leads.
    as_of = get_default_as_of(snapshot) if summaries["latest"].count() else get_today()
    shift_month = pl.lit(as_of).dt.month_start().dt.offset_by
    is_recent = pl.col("latest").struct.field("last_month") >= shift_month(
        f"-{MAX_LEAD_AGE_MONTHS}mo"
    )
    is_recent &= pl.col("inspected_on") >= shift_month(f"-{AFTER_MONTH_COUNT}mo")
    cases = cases.join(summaries, CASE_KEY).with_columns(
        *(pl.when(_INSPECTION_VERDICT.is_null()).then(name) for name in WINDOW_NAMES),
        verdict=pl.coalesce(_INSPECTION_VERDICT, "verdict"),
    )
    is_lead = pl.col("verdict").is_in(LEAD_VERDICTS) & is_recent & ~pl.col("is_exempt")
    return cases.with_columns(is_lead=is_lead)


def _build_predicate(filters: CaseFilter) -> pl.Expr:
    """Build the conditions of `filters` that `build_conditions` does not apply."""
    comparisons = [
        (pl.col("region").str.to_lowercase(), filters.region and filters.region.strip().lower()),
        (pl.col("case_status").fill_null("open"), filters.case_status),
        (pl.col("verdict"), filters.verdict),
        (pl.col("is_lead"), filters.is_lead),
    ]
    conditions = (column == value for column, value in comparisons if value is not None)
    return pl.all_horizontal(True, *conditions)


def _format_case(row: Mapping[str, Any]) -> dict[str, Any]:
    return {**row, "explanation": explain_verdict(row)}
