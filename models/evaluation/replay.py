"""Campaign replay: the recorded outcomes of the customers that each ranking would have selected."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from models.core.types import LABEL_OUTCOMES
from models.evaluation.bootstrap import (
    Bootstrap,
    build_estimate,
    build_rate_estimate,
    compute_top_k_weights,
)
from models.evaluation.schemas import ReplayOutcome

FOLLOW_UP_PERIOD = timedelta(180)
_SELECTIONS = ("campaign", "model", "drop_rule", "random")


def resolve_customer_outcomes(
    inspections: pl.DataFrame, start_date: date, end_date: date
) -> pl.DataFrame:
    """Return `customer_id`, `loss` and `in_campaign` for each inspected customer.

    `inspections` has `customer_id`, `as_of`, `outcome` and `in_campaign`. A customer outside the
    campaign gets its first label from `start_date` to `end_date`.
    """
    has_loss = (pl.col("outcome") == "ntl").any()
    campaign_outcomes = inspections.filter("in_campaign").group_by("customer_id").agg(loss=has_loss)
    other_outcomes = (
        inspections.filter(
            pl.col("as_of").is_between(start_date, end_date),
            pl.col("outcome").is_in(LABEL_OUTCOMES),
        )
        .join(campaign_outcomes, "customer_id", "anti")
        .filter(pl.col("as_of") == pl.min("as_of").over("customer_id"))
        .group_by("customer_id")
        .agg(loss=has_loss)
    )
    return pl.concat(
        [
            campaign_outcomes.with_columns(in_campaign=True),
            other_outcomes.with_columns(in_campaign=False),
        ]
    )


def compute_replay_outcomes(
    eligible: pl.DataFrame, outcomes: pl.DataFrame, seed: int
) -> dict[str, ReplayOutcome]:
    """Return the outcome of `campaign`, and of `model`, `drop_rule` and `random` at its size.

    `eligible` has `customer_id`, `score` and `drop`. `outcomes` is from
    `resolve_customer_outcomes`.
    """
    campaign_size = int(outcomes["in_campaign"].sum())
    k = min(campaign_size, eligible.height)
    selection_weights = eligible.select(
        "customer_id",
        model=compute_top_k_weights(eligible["score"].to_numpy(), k),
        drop_rule=compute_top_k_weights(eligible["drop"].to_numpy(), k),
        random=k / eligible.height,
    )
    rows = (
        selection_weights.join(
            outcomes.with_columns(inspected=True), "customer_id", "full", coalesce=True
        )
        .fill_null(False)
        .fill_null(0)
        # The other customers are only in the random selection and count as no loss, so they need
        # no bootstrap weights.
        .filter(pl.col("inspected") | (pl.col("model") + pl.col("drop_rule") > 0))
        .with_columns(campaign=pl.col("in_campaign").cast(pl.Float64))
        .sort("customer_id")
    )
    # Shape (selections, rows): the weight of each customer in each selection.
    memberships = rows.select(_SELECTIONS).to_numpy().T
    sizes = np.array([campaign_size, k, k, k])
    is_inspected = rows["inspected"].to_numpy()
    in_campaign = rows["in_campaign"].to_numpy()
    indicators = np.array([rows["loss"].to_numpy(), is_inspected, np.ones(rows.height, bool)])
    sums = np.array(
        [memberships @ (weights * indicators).T for weights in Bootstrap(rows, seed).iter_weights()]
    )
    # Each has shape (selections, draws).
    loss_counts, inspected_counts, row_counts = sums.T
    filtered_counts = sizes - row_counts[:, 0]
    hit_rates = loss_counts / (row_counts + filtered_counts[:, None])

    def summarize_selection(index: int) -> ReplayOutcome:
        inspected_count = inspected_counts[index, 0]
        inspected_hit_rate = None
        if inspected_count >= 1:
            draws = loss_counts[index] / inspected_counts[index]
            inspected_hit_rate = build_rate_estimate(draws, round(inspected_count))
        return ReplayOutcome(
            in_campaign=memberships[index] @ in_campaign,
            visited_otherwise=memberships[index] @ (is_inspected & ~in_campaign),
            never_visited=max(sizes[index] - inspected_count, 0),
            losses=loss_counts[index, 0],
            hit_rate=build_rate_estimate(hit_rates[index], int(sizes[index])),
            hit_rate_of_visited=inspected_hit_rate,
            over_campaign=build_estimate(hit_rates[index] - hit_rates[0]),
        )

    return {name: summarize_selection(index) for index, name in enumerate(_SELECTIONS)}
