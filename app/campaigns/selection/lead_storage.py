"""Storage of selected leads, with each customer's premises and last inspection."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import polars as pl
from pydantic_core import to_json
from sqlalchemy import Connection, select

from app.campaigns.prices.schemas import Prices
from app.campaigns.schemas import LastInspection, Premises
from app.campaigns.selection.lead_selector import SelectedLead
from app.campaigns.stored_messages import render_why
from app.campaigns.tables import leads
from app.db.dataframes import build_in_clause, copy_frame_to_table, read_frame
from app.modeling.scoring.scorer import Scorer
from app.records.common.customer_keys import fetch_customer_keys
from app.records.derived.customer_versions import fetch_versions
from app.records.inspections.findings import fill_loss_types
from app.records.inspections.tables import IS_NOT_PRESUMED, inspections
from app.records.readings.partitions import CustomerPartition
from models.i18n.language import SOURCE_LANGUAGE, use_language
from models.point_in_time.customers import join_records_as_of

_JSON_FIELDS = ("reasons", "oracle")


def store_leads(
    connection: Connection,
    scorer: Scorer,
    campaign_id: int,
    selected_leads: Sequence[SelectedLead],
    prices: Prices | None,
) -> None:
    """Insert `selected_leads` into `leads`, ranked in the given order."""
    if not selected_leads:
        return
    with use_language(SOURCE_LANGUAGE):
        lead_rows = [_build_lead_row(lead, prices) for lead in selected_leads]
    rows = pl.DataFrame(lead_rows, infer_schema_length=None)
    rows = rows.with_row_index("rank", 1).join(
        fetch_customer_keys(scorer.snapshot.connection, rows["customer_id"]), "customer_id"
    )
    as_of = scorer.as_of if scorer.is_point_in_time else date.max
    for details in (
        _load_premises(scorer, rows, as_of),
        _load_last_inspections(scorer, rows, as_of),
    ):
        rows = rows.join(details, "customer_no", "left")
    copy_frame_to_table(
        connection,
        leads,
        rows.with_columns(campaign_id=campaign_id, held=True).select(leads.c.keys()),
    )


def _build_lead_row(lead: SelectedLead, prices: Prices | None) -> dict[str, Any]:
    row = {
        name: to_json(value).decode() if name in _JSON_FIELDS else value
        for name, value in lead.score
    }
    return row | {
        "source": lead.source,
        "why": render_why(lead.why),
        "why_messages": to_json(lead.why).decode(),
        "net_value": lead.compute_net_value(prices),
    }


def _load_premises(scorer: Scorer, rows: pl.DataFrame, as_of: date) -> pl.DataFrame:
    """Return `customer_no` and `customer`, a JSON `Premises`, for the customers in `rows`."""
    fields = list(Premises.model_fields)
    versions = fetch_versions(
        scorer.snapshot, CustomerPartition.from_customer_nos(rows["customer_no"]), fields
    ).decode()
    records = join_records_as_of(rows.select("customer_no", as_of=as_of), versions)
    return records.select("customer_no", customer=pl.struct(fields).struct.json_encode())


def _load_last_inspections(scorer: Scorer, rows: pl.DataFrame, as_of: date) -> pl.DataFrame:
    """Return `customer_no` and `last_visit`, a JSON `LastInspection` before `as_of`."""
    snapshot = scorer.snapshot.connection
    inspection = inspections.c
    query = select(*inspection["customer_no", "finding", *LastInspection.model_fields]).where(
        build_in_clause(inspection.customer_no, rows["customer_no"]),
        inspection.utility == scorer.snapshot.utility,
        inspection.inspected_on < as_of,
        IS_NOT_PRESUMED,
    )
    history = read_frame(snapshot, query.order_by(inspection.inspected_on, inspection.import_id))
    latest = fill_loss_types(snapshot, history.unique("customer_no", keep="last"))
    return latest.select(
        "customer_no", last_visit=pl.struct(*LastInspection.model_fields).struct.json_encode()
    )
