"""What each inspection adds to results: the one query behind campaign and programme results."""

from typing import Any

from sqlalchemy import (
    CTE,
    ColumnElement,
    Select,
    Subquery,
    Text,
    case,
    exists,
    func,
    null,
    select,
    true,
    union_all,
)
from sqlalchemy.dialects.postgresql import distinct_on

from app.campaigns.fieldwork.outcomes import build_deciding_order, select_lead_inspections
from app.campaigns.prices.queries import NO_CAMPAIGN_ID, build_price_lists, build_unit_price
from app.campaigns.tables import campaigns, leads
from app.records.customers.tables import customers
from app.records.inspections.tables import IS_NOT_PRESUMED, inspections
from app.reporting.campaign_results.money import build_money_columns
from models.core.types import LABEL_OUTCOMES

ALL_INSPECTIONS = true()
# The columns of `inspections` that `select_lead_inspections` has, and those that it lacks.
_ATTRIBUTED_COLUMNS = ("customer_id", "inspected_on", "outcome", "ntl_type", "finding", "recovered")
_ADDED_COLUMNS = ("customer_no", "utility", "case_status", "billed_amount", "collected_amount")
_PREMISES_COLUMNS = ("region", "tariff")


def select_inspection_results(
    condition: ColumnElement[bool] = ALL_INSPECTIONS, *, include_outside: bool = True
) -> Select[*tuple[Any, ...]]:
    """Select a row per accepted inspection that took place, with its lead and its money.

    Args:
        condition: A filter on `inspections` that keeps all or none of a customer's rows, since the
            others decide whether one is a repeat.
        include_outside: Whether to select the inspections that belong to no campaign too.

    Returns:
        The inspection's `id`, `customer_no`, `customer_id`, `utility`, `inspected_on`, `outcome`,
        `ntl_type` (as stored), `finding`, `inspector` and `case_status`; the lead's `campaign_id`,
        `rank` and `source`, which are null outside campaigns; `region` and `tariff`, of the lead or
        else of the customer's current record; `is_decided` and `is_hit`, which are true for one
        inspection per lead at most; `recovered`, null unless `is_hit`; and the columns of
        `build_money_columns`.
    """
    # Attribution implies this bound, which lets Postgres skip the history before any campaign.
    first_day = select(func.min(campaigns.c.as_of)).correlate(None).scalar_subquery()
    attributed = (
        select_lead_inspections(condition & (inspections.c.inspected_on >= first_day))
        .add_columns(*inspections.c[*_ADDED_COLUMNS], *leads.c["source", "customer"])
        .cte()
    )
    queries = [_select_campaign_rows(attributed)]
    if include_outside:
        queries.append(_select_outside_rows(attributed).where(condition))
    rows = union_all(*queries).subquery()
    row = rows.c
    price_lists = build_price_lists()
    is_hit = (row.outcome == "ntl") & row.is_deciding
    recovered = case((is_hit, row.recovered))
    unit_price = build_unit_price(price_lists, row.tariff)
    return select(
        *row["id", "customer_no", "customer_id", "utility", "inspected_on", "outcome"],
        *row["ntl_type", "finding", "case_status", "inspector", "campaign_id", "rank", "source"],
        *row[*_PREMISES_COLUMNS],
        (row.outcome.in_(LABEL_OUTCOMES) & row.is_deciding).label("is_decided"),
        is_hit.label("is_hit"),
        recovered.label("recovered"),
        *build_money_columns(rows, price_lists, is_hit=is_hit, unit_price=unit_price),
    ).outerjoin_from(
        rows,
        price_lists,
        (price_lists.c.campaign_id == func.coalesce(row.campaign_id, NO_CAMPAIGN_ID))
        & (price_lists.c.utility == row.utility),
    )


def _select_campaign_rows(attributed: CTE) -> Select[*tuple[Any, ...]]:
    """Select the rows of `attributed`, with `is_deciding` true for one per lead."""
    row = attributed.c
    position = func.row_number().over(
        partition_by=row["campaign_id", "rank"], order_by=build_deciding_order(attributed)
    )
    return select(
        row.visit_id.label("id"),
        *row[*_ATTRIBUTED_COLUMNS, *_ADDED_COLUMNS],
        func.coalesce(row.inspected_by, row.inspector).label("inspector"),
        *row["campaign_id", "rank", "source"],
        *(row.customer[name].as_string().label(name) for name in _PREMISES_COLUMNS),
        (position == 1).label("is_deciding"),
    )


def _select_outside_rows(attributed: CTE) -> Select[*tuple[Any, ...]]:
    """Select the other inspections, with the columns of `_select_campaign_rows`."""
    inspection = inspections.c
    general = _build_current_records(customers.c.utility.is_(None))
    specific = _build_current_records(customers.c.utility.is_not(None))
    # On the bare `id`, Postgres reads the whole table in the random order of its primary key.
    is_attributed = exists().where(attributed.c.visit_id.cast(Text) == inspection.id.cast(Text))
    has_specific = specific.c.customer_no.is_not(None)
    return (
        select(
            *inspection["id", *_ATTRIBUTED_COLUMNS, *_ADDED_COLUMNS, "inspector"],
            *(null().cast(leads.c[name].type) for name in ("campaign_id", "rank", "source")),
            *(
                case((has_specific, specific.c[name]), else_=general.c[name])
                for name in _PREMISES_COLUMNS
            ),
            true(),
        )
        .select_from(inspections)
        .outerjoin(general, general.c.customer_no == inspection.customer_no)
        .outerjoin(
            specific,
            (specific.c.customer_no == inspection.customer_no)
            & (specific.c.utility == inspection.utility),
        )
        .where(IS_NOT_PRESUMED, ~is_attributed)
    )


def _build_current_records(condition: ColumnElement[bool]) -> Subquery:
    """Build the latest versions that meet `condition` in one pass, with no lookup per row."""
    version = customers.c
    key = version["customer_no", "utility"]
    query = select(*key, *version[*_PREMISES_COLUMNS]).where(condition).ext(distinct_on(*key))
    latest_first = version.valid_from.desc().nulls_last(), version.import_id.desc()
    return query.order_by(*key, *latest_first).subquery()
