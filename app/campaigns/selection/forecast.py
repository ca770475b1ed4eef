"""A campaign's expected results, assuming that the model's estimates are accurate."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from app.campaigns.prices.schemas import Prices
from app.campaigns.removed_leads import compute_hits_interval
from app.campaigns.schemas import EVIDENCE_SOURCES, CampaignRequest, Forecast, ProfitPoint
from app.campaigns.selection.candidates import CandidatePool, sort_leads
from app.campaigns.selection.lead_selector import SelectedLead
from models.ensemble.recalibration import Recalibration

# The minimum number of top-ranked customers among which `best_size` is searched.
MIN_CURVE_DEPTH = 20_000
CURVE_POINT_COUNT = 40


def build_curve_ranking(
    pool: CandidatePool, leads: Sequence[SelectedLead], request: CampaignRequest
) -> pl.DataFrame:
    """Return `pool.top_ranked`, with the leads of the evidence sources among its first rows."""
    evidence_ids = [lead.score.customer_id for lead in leads if lead.source in EVIDENCE_SOURCES]
    if not evidence_ids:
        return pool.top_ranked
    is_evidence_lead = pl.col("customer_id").is_in(evidence_ids)
    evidence_rows = pool.candidates.filter(is_evidence_lead).with_columns(source="evidence_source")
    ranked_rows = pool.top_ranked.remove(is_evidence_lead).with_columns(source=pl.lit("model"))
    ranked_count = len(leads) - len(evidence_ids)
    first_rows = sort_leads(pl.concat([evidence_rows, ranked_rows.head(ranked_count)]), request)
    return pl.concat([first_rows, ranked_rows.slice(ranked_count)])


def compute_forecast(
    leads: Sequence[SelectedLead],
    ranking: pl.DataFrame,
    eligible_count: int,
    prices: Prices | None,
    *,
    recalibration: Recalibration | None,
    hit_rate_variance: float,
) -> Forecast:
    """Compute the expected hits, recovery and net value of `leads`, and the profit curve.

    `ranking` has `probability`, `recoverable` and `unit_price` of the top customers, in rank order.
    `hit_rate_variance` is the variance of the hits that is due to the evidence sources' hit
    rates. `recalibration` is the one that the probabilities include.
    """
    probabilities = np.array([lead.score.probability for lead in leads], float)
    recovery = sum(lead.score.expected_recovery or 0 for lead in leads)
    hits = probabilities.sum()
    variance = probabilities @ (1 - probabilities) + hit_rate_variance
    if recalibration:
        variance += recalibration.compute_hit_variance(probabilities)
    row_recovery = pl.col("probability") * pl.col("recoverable")
    net = prices.compute_net_value(row_recovery, pl.col("unit_price")).cum_sum() if prices else None
    totals = ranking.select(
        size=pl.int_range(1, pl.len() + 1),
        hits=pl.col("probability").cum_sum(),
        recovery=row_recovery.cum_sum(),
        net_value=net,
    )
    best_size = None
    if prices and totals.height:
        peak = int(np.argmax([0, *totals["net_value"]]))
        # A peak at the end of a truncated ranking may not be the maximum.
        best_size = peak if peak < totals.height or totals.height == eligible_count else None
    max_size = min(totals.height, 2 * max(len(leads), best_size or 0))
    sizes = {
        *np.linspace(0, max_size, CURVE_POINT_COUNT + 1).round().astype(int).tolist(),
        len(leads),
        best_size or 0,
    }
    return Forecast(
        hits=hits,
        hits_interval=compute_hits_interval(hits, variance, len(leads)),
        optimistic=recalibration is None or recalibration.is_optimistic,
        recalibration=recalibration.correction if recalibration else None,
        recovery=recovery,
        net_value=sum(lead.compute_net_value(prices) or 0 for lead in leads) if prices else None,
        best_size=best_size,
        profit_curve=[
            ProfitPoint(**row) for row in totals.filter(pl.col("size").is_in(sizes)).to_dicts()
        ],
    )
