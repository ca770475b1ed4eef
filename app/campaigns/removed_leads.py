"""A campaign's counts and forecast without its removed leads. The stored ones include them."""

import math
from collections.abc import Collection

from sqlalchemy import Connection, func, select

from app.campaigns.fieldwork.outcomes import select_removed_leads
from app.campaigns.prices.schemas import Prices
from app.campaigns.schemas import Forecast
from app.campaigns.tables import leads

# The half-width of a 95% interval, in standard deviations.
Z_95 = 1.96


def count_removed_leads(connection: Connection, campaign_ids: Collection[int]) -> dict[int, int]:
    """Return the number of removed leads of each of `campaign_ids`."""
    removed = select_removed_leads(leads.c.campaign_id.in_(campaign_ids)).subquery().c
    query = select(removed.campaign_id, func.count()).group_by(removed.campaign_id)
    return dict.fromkeys(campaign_ids, 0) | dict(connection.execute(query).all())


def compute_hits_interval(hits: float, variance: float, lead_count: int) -> tuple[float, float]:
    """Return the 95% interval of `hits`, within 0 and `lead_count`."""
    margin = Z_95 * math.sqrt(variance)
    return max(hits - margin, 0), min(hits + margin, lead_count)


def compute_remaining_forecast(
    connection: Connection, campaign_id: int, forecast: Forecast, prices: Prices | None
) -> Forecast:
    """Return the stored `forecast` with the totals of the leads that are not removed.

    The variance that is due to uncertain hit rates is kept whole, which errs on the wide side.
    """
    is_in_campaign = leads.c.campaign_id == campaign_id
    removed = select_removed_leads(is_in_campaign).subquery()
    is_remaining = removed.c.rank.is_(None)
    variance_sum = func.sum(leads.c.probability * (1 - leads.c.probability))
    totals = (
        func.count().filter(is_remaining),
        func.sum(leads.c.probability).filter(is_remaining),
        func.sum(leads.c.expected_recovery).filter(is_remaining),
        func.sum(leads.c.net_value).filter(is_remaining),
        variance_sum.filter(is_remaining),
        variance_sum,
    )
    query = select(*(func.coalesce(total, 0) for total in totals)).select_from(
        leads.outerjoin(removed, removed.c.rank == leads.c.rank)
    )
    lead_count, hits, recovery, net_value, variance, initial_variance = list(
        connection.execute(query.where(is_in_campaign)).one()
    )
    # One end of the stored interval may be clipped.
    stored_margin = max(abs(bound - forecast.hits) for bound in forecast.hits_interval)
    hit_rate_variance = max((stored_margin / Z_95) ** 2 - initial_variance, 0)
    changes = {
        "hits": hits,
        "hits_interval": compute_hits_interval(hits, variance + hit_rate_variance, lead_count),
        "recovery": recovery,
        "net_value": net_value if prices else None,
    }
    return forecast.model_copy(update=changes)
