"""The candidate pool does not depend on how a run is divided into batches."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from app.campaigns.prices.schemas import Prices
from app.campaigns.schemas import CampaignRequest
from app.campaigns.selection import candidates
from app.campaigns.selection.evidence_sources import EvidenceSources, SourceHitRate
from models.features.direct_evidence import EVIDENCE_SCHEMA

ROW_COUNT = 1200


def build_scores():
    generator = np.random.default_rng(0)
    customer_no = pl.col("customer_no")
    return (
        EVIDENCE_SCHEMA.to_frame()
        .clear(ROW_COUNT)
        .with_columns(
            customer_no=pl.int_range(ROW_COUNT, dtype=pl.Int32),
            # Rounded, so that rows tie at the limits.
            score=generator.random(ROW_COUNT).round(2),
            recoverable=generator.random(ROW_COUNT),
            tariff=generator.choice(["A", "B"], ROW_COUNT),
            tie=generator.permutation(ROW_COUNT),
            region=generator.choice(["North", "South"], ROW_COUNT),
            status=generator.choice(["eligible", "unread"], ROW_COUNT, p=[0.9, 0.1]),
            deprioritized=generator.random(ROW_COUNT) < 0.3,
            last_read_on=None,
        )
        .with_columns(
            customer_id=customer_no.cast(pl.String),
            probability="score",
            unbilled_energy=pl.when(customer_no % 97 == 0).then(100.0),
        )
    )


@pytest.mark.parametrize(
    "options", [{}, {"rank_by": "value", "random_share": 0.2, "quotas": {"north": 3}}]
)
def test_pool_is_independent_of_batch_size(options, monkeypatch):
    monkeypatch.setattr(candidates, "LOW_SCORER_COUNT", 20)
    scores = build_scores()

    def scan(batch_size):
        return candidates.scan_candidates(
            SimpleNamespace(summary=SimpleNamespace(model_id=1)),
            SimpleNamespace(
                tips={1100: ""}, iter_matching_scores=lambda *_: scores.iter_slices(batch_size)
            ),
            CampaignRequest(size=10, **options),
            EvidenceSources({"unbilled": SourceHitRate("unbilled")}),
            scores.select("customer_no", rule=pl.lit("rule")).gather_every(101),
            pool_size=30,
            seed=1,
            prices=Prices(price=0.2, visit_cost=30, tariff_prices={"b": 0.5}),
        )

    actual, expected = scan(200), scan(ROW_COUNT)
    assert (actual.counts, actual.evidence_counts) == (expected.counts, expected.evidence_counts)
    assert_frame_equal(actual.low_scorers, expected.low_scorers)
    assert_frame_equal(actual.top_ranked, expected.top_ranked)
    assert_frame_equal(actual.candidates, expected.candidates)
