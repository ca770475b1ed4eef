"""An inspector's worklist: today's stops, why other leads are not among them, and own outcomes."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from uuid import UUID

import polars as pl
from pydantic_core import to_json
from sqlalchemy import Connection, func, select, tuple_
from sqlalchemy.dialects.postgresql import distinct_on

from app.campaigns.fieldwork.outcomes import read_lead_states
from app.campaigns.fieldwork.schemas import LeadState, LeadStatus
from app.campaigns.fieldwork.stops import build_day_list
from app.campaigns.fieldwork.tables import lead_states
from app.campaigns.fieldwork.worklist_schemas import (
    OwnInspection,
    UnlistedCause,
    UnlistedLead,
    Worklist,
    WorklistRevision,
)
from app.campaigns.tables import campaigns, leads
from app.campaigns.targeting.service import select_active_exemptions
from app.campaigns.targeting.tables import do_not_visit, tips
from app.db.dataframes import build_in_clause
from app.db.pagination import RowDict
from app.records.common.customer_lookup import find_customer_nos
from app.records.customers.service import select_current_versions
from app.records.customers.tables import customers
from app.records.inspections.case_columns import mask_case_columns
from app.records.inspections.lookup import format_records
from app.records.inspections.photos import list_photos
from app.records.inspections.schemas import CASE_COLUMNS, Photo, StoredInspection
from app.records.inspections.submissions import CONTENT_COLUMNS
from app.records.inspections.tables import IS_UNACCEPTED, inspections, submissions, versions

# How long a worklist keeps an inspection, and a lead that was removed or closed.
RECENT_PERIOD = timedelta(days=14)
MAX_INSPECTION_COUNT = 300
_FINAL_CAUSES: dict[LeadStatus, UnlistedCause] = {
    "done": "done",
    "removed": "removed",
    "unvisited": "closed",
}
# Billing is no correction.
_VISIBLE_COLUMNS = [name for name in CONTENT_COLUMNS if name not in CASE_COLUMNS]
_DIFFERS_FROM_CURRENT = tuple_(*versions.c[*_VISIBLE_COLUMNS]).is_distinct_from(
    tuple_(*inspections.c[*_VISIBLE_COLUMNS])
)


@dataclass(frozen=True)
class _WorkState:
    """The rows that a worklist's revision covers."""

    day: date
    leads: list[LeadState]
    # By `customer_no`.
    do_not_visit_reasons: dict[int, str]
    # Rows of `inspections` and of `submissions`.
    inspections: list[RowDict]
    photos: list[Photo]

    def compute_revision(self) -> str:
        return hashlib.sha256(to_json(self)).hexdigest()


def get_revision(connection: Connection, inspector: str, day: date) -> WorklistRevision:
    """Return the `revision` of `build_worklist`, without reading customers or readings."""
    revision = _read_state(connection, inspector, day).compute_revision()
    return WorklistRevision(inspector=inspector, revision=revision)


def build_worklist(connection: Connection, inspector: str, day: date) -> Worklist:
    """Return the day list of `inspector`, with their other leads and recent inspections."""
    state = _read_state(connection, inspector, day)
    day_list = build_day_list(connection, inspector, day)
    listed_keys = {(stop.campaign_id, stop.customer_id) for stop in day_list.stops}
    unlisted_leads = [
        lead for lead in state.leads if (lead.campaign_id, lead.customer_id) not in listed_keys
    ]
    return Worklist(
        **dict(day_list),
        revision=state.compute_revision(),
        unlisted=_explain_unlisted(connection, unlisted_leads, state),
        inspections=_describe_inspections(connection, inspector, state),
    )


def _read_state(connection: Connection, inspector: str, day: date) -> _WorkState:
    first_day = day - RECENT_PERIOD
    is_recent = leads.c.held | (
        func.coalesce(lead_states.c.removed_at, campaigns.c.closed_at) >= first_day
    )
    own_leads = read_lead_states(connection, (lead_states.c.inspector == inspector) & is_recent)
    exemptions = select_active_exemptions().where(
        build_in_clause(do_not_visit.c.customer_no, _list_customer_nos(own_leads))
    )
    # The note of a failed attempt is needed until the revisit, however late that is.
    revisit_ids = [lead.visit_id for lead in own_leads if lead.state == "revisit" and lead.visit_id]
    rows = _read_inspections(connection, inspector, first_day, revisit_ids)
    return _WorkState(
        day=day,
        leads=own_leads,
        do_not_visit_reasons={
            row.customer_no: row.reason
            for row in connection.execute(exemptions.order_by("customer_no"))
        },
        inspections=rows,
        photos=list_photos(connection, *(row["id"] for row in rows)),
    )


def _read_inspections(
    connection: Connection, inspector: str, first_day: date, older_ids: Sequence[UUID]
) -> list[RowDict]:
    """Return the newest rows of `inspector` since `first_day` or in `older_ids`, of any status."""
    rows: list[RowDict] = []
    for source, query in (
        (inspections, select(inspections)),
        (submissions, select(submissions).where(IS_UNACCEPTED)),
    ):
        is_included = (source.c.inspected_on >= first_day) | source.c.id.in_(older_ids)
        order = (column.desc() for column in source.c["inspected_on", "recorded_at", "id"])
        limited = query.where(source.c.recorded_by == inspector, is_included).order_by(*order)
        rows += map(dict, connection.execute(limited.limit(MAX_INSPECTION_COUNT)).mappings())
    rows.sort(key=lambda row: (row["inspected_on"], row["recorded_at"]), reverse=True)
    return rows[:MAX_INSPECTION_COUNT]


def _explain_unlisted(
    connection: Connection, unlisted_leads: Sequence[LeadState], state: _WorkState
) -> list[UnlistedLead]:
    is_unlisted = build_in_clause(tips.c.customer_no, _list_customer_nos(unlisted_leads))
    reported_nos = set(connection.scalars(select(tips.c.customer_no).where(is_unlisted)))
    explained = []
    for lead in unlisted_leads:
        reason = state.do_not_visit_reasons.get(lead.customer_no, lead.removed_reason)
        has_tip = lead.source == "tip" or lead.customer_no in reported_nos
        explained.append(
            UnlistedLead(
                **dict(lead), cause=_get_cause(lead, state), reason=None if has_tip else reason
            )
        )
    return explained


def _get_cause(lead: LeadState, state: _WorkState) -> UnlistedCause:
    if lead.customer_no in state.do_not_visit_reasons:
        return "do_not_visit"
    return "rescheduled" if lead.needs_inspection else _FINAL_CAUSES[lead.state]


def _describe_inspections(
    connection: Connection, inspector: str, state: _WorkState
) -> list[OwnInspection]:
    rows = state.inspections
    customer_nos = find_customer_nos(connection, {row["customer_id"] for row in rows})
    records = select_current_versions().with_only_columns(*customers.c["customer_id", "address"])
    records = records.where(
        customers.c.customer_no.in_(customer_nos.values()), customers.c.address.is_not(None)
    )
    addresses: dict[str, str] = dict(connection.execute(records).all())
    last_corrections = (
        select(*versions.c["id", "superseded_by"])
        .join(inspections, inspections.c.id == versions.c.id)
        .where(versions.c.id.in_([row["id"] for row in rows]), _DIFFERS_FROM_CURRENT)
        .ext(distinct_on(versions.c.id))
        .order_by(versions.c.id, versions.c.version_id.desc())
    )
    last_editors: dict[UUID, str | None] = dict(connection.execute(last_corrections).all())
    photos = defaultdict(list)
    for photo in state.photos:
        photos[photo.visit_id].append(photo)
    return [
        OwnInspection(
            visit=StoredInspection.model_validate(mask_case_columns(visit)),
            address=addresses.get(visit["customer_id"]),
            corrected_by_office=last_editors.get(visit["id"], inspector) != inspector,
            photos=photos[visit["id"]],
        )
        for visit in format_records(connection, rows)
    ]


def _list_customer_nos(selected_leads: Sequence[LeadState]) -> pl.Series:
    return pl.Series([lead.customer_no for lead in selected_leads], dtype=pl.Int32)
