"""The money of one campaign's leads."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import polars as pl
from sqlalchemy import Connection, select

from app.campaigns.fieldwork.schemas import LeadState
from app.campaigns.prices.service import list_prices
from app.campaigns.schemas import Campaign
from app.db.dataframes import build_in_clause, read_frame
from app.records.inspections.tables import inspections
from app.reporting.campaign_results.inspection_results import select_inspection_results
from app.reporting.campaign_results.money import build_money, build_money_sums
from app.reporting.campaign_results.schemas import Money


@dataclass(frozen=True)
class LeadMoney:
    """`sums` has `rank` and the columns of `build_money_sums`, for each inspected lead."""

    sums: pl.DataFrame
    has_prices: bool

    @classmethod
    def load(
        cls, connection: Connection, campaign: Campaign, lead_states: Iterable[LeadState]
    ) -> Self:
        """Add up the money of each of `lead_states`, which are leads of `campaign`."""
        customer_nos = [lead.customer_no for lead in lead_states if lead.visits]
        is_lead = build_in_clause(
            inspections.c.customer_no, pl.Series(customer_nos, dtype=pl.Int32)
        )
        results = select_inspection_results(is_lead, include_outside=False).subquery()
        query = select(results.c.rank, *build_money_sums(results))
        query = query.where(results.c.campaign_id == campaign.id).group_by(results.c.rank)
        has_prices = campaign.prices is not None or campaign.utility in list_prices(connection)
        return cls(read_frame(connection, query), has_prices)

    def sum_leads(self, lead_states: Iterable[LeadState]) -> Money:
        """Return the money of `lead_states` together."""
        ranks = pl.Series([lead.rank for lead in lead_states], dtype=pl.Int32)
        totals = self.sums.filter(pl.col("rank").is_in(ranks.implode())).drop("rank").sum()
        return build_money(totals.row(0, named=True), has_prices=self.has_prices)
