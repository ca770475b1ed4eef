"""Deciding which of an inspector's new outcomes need the office's review."""

from collections import Counter
from collections.abc import Collection, Sequence
from uuid import UUID

from sqlalchemy import (
    Connection,
    Integer,
    Text,
    any_,
    bindparam,
    column,
    func,
    literal_column,
    select,
    union_all,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSON

from app.campaigns.fieldwork.outcomes import ATTRIBUTION_COLUMNS, select_lead_inspections
from app.campaigns.fieldwork.tables import lead_states
from app.campaigns.tables import leads
from app.core.clock import get_today
from app.db.batch_insert import build_insert_statement
from app.db.database import acquire_advisory_lock
from app.db.pagination import RowDict
from app.records.common.customer_keys import NO_CUSTOMER
from app.records.inspections.schemas import ReviewReason
from app.records.inspections.tables import inspections, quotas

# Off-list outcomes that are accepted per inspector name and day of receipt.
DAILY_QUOTA = 50
# Further inspections of a lead are off-list. All are counted, whatever their outcome, since a
# correction can change that.
MAX_INSPECTIONS_PER_OWN_LEAD = 3
MAX_INSPECTIONS_PER_UNASSIGNED_LEAD = 1

_CUSTOMER_NOS = bindparam("customer_nos", type_=ARRAY(Integer))
_SELECT_LEADS = (
    select(
        *leads.c["campaign_id", "rank", "customer_no", "utility", "held"], lead_states.c.inspector
    )
    .select_from(leads.outerjoin(lead_states))
    .where(leads.c.customer_no == any_(_CUSTOMER_NOS))
)
_POSTED_ROWS = func.json_populate_recordset(
    literal_column("NULL::inspections"), bindparam("rows", type_=JSON)
).table_valued(*(column(c.name, c.type) for c in inspections.c))
# The posted rows, and the stored inspections of their customers.
_CANDIDATES = union_all(
    select(*inspections.c[*ATTRIBUTION_COLUMNS]).where(
        inspections.c.customer_no == any_(_CUSTOMER_NOS)
    ),
    select(
        *(
            func.now() if name == "recorded_at" else _POSTED_ROWS.c[name]
            for name in ATTRIBUTION_COLUMNS
        )
    ),
).subquery()
_SELECT_QUOTAS = select(*quotas.c["inspector", "outcome_count"]).where(
    quotas.c.inspector == any_(bindparam("inspectors", type_=ARRAY(Text))),
    quotas.c.day == bindparam("today"),
)
_INSERT_QUOTAS = build_insert_statement(quotas, quotas.c.keys())
_UPSERT_QUOTAS = _INSERT_QUOTAS.on_conflict_do_update(
    index_elements=["inspector"],
    set_={name: _INSERT_QUOTAS.excluded[name] for name in ("day", "outcome_count")},
)


def lock_inspectors(connection: Connection, names: Collection[str]) -> None:
    """Serialize the posts of each inspector name, until the transaction ends."""
    for name in sorted(set(names)):
        acquire_advisory_lock(connection, f"inspector {name}")


def triage_rows(connection: Connection, rows: Sequence[RowDict]) -> list[ReviewReason | None]:
    """Return each new row's reason for a review, or None, and charge the daily quotas.

    The caller holds `lock_inspectors` for the `recorded_by` of the completed `rows`.
    """
    if not rows:
        return []
    parameters = {"customer_nos": list({row["customer_no"] for row in rows})}
    all_leads = connection.execute(_SELECT_LEADS, parameters).all()
    leads_by_key = {(lead.campaign_id, lead.rank): lead for lead in all_leads}
    assignees = {
        (lead.customer_no, lead.utility): lead.inspector for lead in all_leads if lead.held
    }
    lead_keys = _find_lead_keys(connection, rows, {lead.customer_no for lead in all_leads})
    posted_ids = {row["id"] for row in rows}
    inspection_counts = Counter(key for uuid, key in lead_keys.items() if uuid not in posted_ids)
    today = get_today()
    names = list({row["recorded_by"] for row in rows})
    quota_rows = connection.execute(_SELECT_QUOTAS, {"inspectors": names, "today": today})
    outcome_counts = {quota.inspector: quota.outcome_count for quota in quota_rows}
    changed_counts: dict[str, int] = {}

    def triage_row(row: RowDict) -> ReviewReason | None:
        name = row["recorded_by"]
        lead_key = lead_keys.get(row["id"])
        lead = leads_by_key[lead_key] if lead_key else None
        if row["customer_no"] == NO_CUSTOMER:
            return "unknown_customer"
        # Whatever day or campaign the row names, its customer must not be another's open lead.
        owners = {assignees.get((row["customer_no"], row["utility"])), lead and lead.inspector}
        if owners - {None, name}:
            return "other_inspector"
        # The leads of closed campaigns accumulate without bound, so they are not exempt.
        if lead_key and lead and lead.held:
            inspection_counts[lead_key] += 1
            limit = (
                MAX_INSPECTIONS_PER_OWN_LEAD
                if lead.inspector
                else MAX_INSPECTIONS_PER_UNASSIGNED_LEAD
            )
            if inspection_counts[lead_key] <= limit:
                return None
        if outcome_counts.get(name, 0) >= DAILY_QUOTA:
            return "daily_limit"
        outcome_counts[name] = changed_counts[name] = outcome_counts.get(name, 0) + 1
        return None

    reasons = [triage_row(row) for row in rows]
    if changed_counts:
        counts = [
            {"inspector": name, "day": today, "outcome_count": count}
            for name, count in changed_counts.items()
        ]
        connection.execute(_UPSERT_QUOTAS, {"rows": counts})
    return reasons


def _find_lead_keys(
    connection: Connection, rows: Sequence[RowDict], lead_customer_nos: Collection[int]
) -> dict[UUID, tuple[int, int]]:
    """Return `campaign_id` and `rank` by `id`, for `rows` and their customers' inspections."""
    if not lead_customer_nos:
        return {}
    posted_rows = [
        {name: row.get(name) for name in ATTRIBUTION_COLUMNS}
        for row in rows
        if row["customer_no"] in lead_customer_nos
    ]
    query = select_lead_inspections(leads.c.customer_no == any_(_CUSTOMER_NOS), _CANDIDATES)
    matches = connection.execute(
        query, {"customer_nos": list(lead_customer_nos), "rows": posted_rows}
    )
    return {row.visit_id: (row.campaign_id, row.rank) for row in matches}
