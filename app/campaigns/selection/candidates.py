"""A single scan of a score run that keeps only the customers that a campaign could select."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from app.campaigns.prices.schemas import Prices
from app.campaigns.schemas import EVIDENCE_SOURCES, CampaignRequest, EligibilityCounts
from app.campaigns.selection.eligibility import Eligibility
from app.campaigns.selection.evidence_sources import EVIDENCE_ORDER, HAS_EVIDENCE, EvidenceSources
from app.modeling.scoring.runs import StoredRun
from models.core.arrays import hash_ids
from models.features.direct_evidence import EVIDENCE_SCHEMA

LOW_SCORER_COUNT = 500
RANKING_COLUMNS = ["is_prioritized", "key", "tie"]
# The stratum of the regions that have no quota.
DEFAULT_STRATUM = ""
_RANKING_KEYS = {
    "score": pl.col("score"),
    "probability": pl.coalesce("probability", "score"),
    "value": pl.coalesce("probability", "score") * pl.col("recoverable") * pl.col("unit_price"),
}
_SCORE_COLUMNS = [
    *("customer_no", "customer_id", "score", "probability", "recoverable", "tie"),
    *EVIDENCE_SCHEMA,
]


@dataclass(frozen=True)
class CandidatePool:
    """The result of `scan_candidates`.

    Attributes:
        evidence_counts: The number of eligible customers by `evidence_source`.
        candidates: In rank order, with `_SCORE_COLUMNS` as `EvidenceSources.apply` returns them,
            `unit_price` (1 without prices), `is_prioritized` (false ranks last), `key` (the ranking
            value), `stratum`, `draw` (a random sort key) and `rule` (the first that matches).
        top_ranked: The first `pool_size` rows of `candidates`.
        low_scorers: The lowest-scoring eligible customers, ascending, with the same columns.
        unread: `customer_no` and `last_read_on` of the customers excluded as unread.
    """

    counts: EligibilityCounts
    evidence_counts: Mapping[str, int]
    candidates: pl.DataFrame
    top_ranked: pl.DataFrame
    low_scorers: pl.DataFrame
    unread: pl.DataFrame


def scan_candidates(
    run: StoredRun,
    eligibility: Eligibility,
    request: CampaignRequest,
    evidence: EvidenceSources,
    rule_matches: pl.DataFrame,
    pool_size: int,
    seed: int,
    prices: Prices | None,
) -> CandidatePool:
    """Count customers by eligibility, and keep up to `pool_size` per stratum and lead source.

    `rule_matches` has `customer_no` and `rule`. `seed` determines the random sample.
    """
    counts: Counter[str] = Counter()
    evidence_counts: Counter[str] = Counter()
    key = _RANKING_KEYS[request.rank_by]
    # A campaign for inactive customers looks for those whom the meter does not show.
    targets_inactive = request.has_contract is False
    pool = pl.DataFrame()
    low_scorers = pl.DataFrame()
    unread = []
    # These customers may be selected whatever their rank.
    has_source = HAS_EVIDENCE | pl.col("customer_no").is_in(
        pl.concat(
            [rule_matches["customer_no"], pl.Series(list(eligibility.tips), dtype=pl.Int32)]
        ).implode()
    )
    is_competitive = pl.lit(True)
    columns = [*_SCORE_COLUMNS, "region"]
    unit_price = pl.lit(prices.price if prices else 1.0, pl.Float64)
    if prices and prices.tariff_prices:
        columns.append("tariff")
        unit_price = prices.build_price_expression(pl.col("tariff"))
    for rows in eligibility.iter_matching_scores(run, columns):
        counts.update(dict(rows["status"].value_counts().iter_rows()))
        unread_rows = rows.select("customer_no", "last_read_on").filter(rows["status"] == "unread")
        unread.append(unread_rows)
        draw = hash_ids(rows["customer_id"], seed) if request.random_share else 0
        rows = rows.with_columns(unit_price=unit_price).with_columns(key=key, draw=draw)
        rows = rows.filter(has_source | is_competitive, status="eligible").select(
            *_SCORE_COLUMNS,
            "unit_price",
            "key",
            "draw",
            is_prioritized=~pl.col("deprioritized") | targets_inactive,
            stratum=_build_stratum_expression(request.quotas),
        )
        rows = evidence.apply(rows)
        # A model's ranking ignores the evidence, whose share of the slots is limited.
        if run.summary.model_id is None:
            rows = rows.with_columns(key=key)
        evidence_counts.update(dict(rows["evidence_source"].drop_nulls().value_counts().rows()))
        rows = rows.join(rule_matches, "customer_no", "left")
        pool = _prune_candidates(
            pl.concat([pool, rows], how="diagonal"), eligibility, request, pool_size
        )
        low_scorers = pl.concat([low_scorers, rows], how="diagonal").bottom_k(
            LOW_SCORER_COUNT, by=["score", "tie"]
        )
        is_competitive = _build_entry_condition(pool, low_scorers, request, pool_size)
    pool = pool.sort(RANKING_COLUMNS, descending=True)
    return CandidatePool(
        counts=EligibilityCounts(matching=counts.total(), **counts),
        evidence_counts=evidence_counts,
        candidates=pool,
        top_ranked=pool.head(pool_size),
        low_scorers=low_scorers.sort("score", "tie"),
        unread=pl.concat(unread),
    )


def sort_leads(rows: pl.DataFrame, request: CampaignRequest) -> pl.DataFrame:
    """Sort `rows` of `CandidatePool.candidates`, with a `source`, in the order of a lead list.

    The key includes the evidence. A model's `score` does not, so under `rank_by="score"` the leads
    of an evidence source are sorted by their `probability`.
    """
    key = _RANKING_KEYS[request.rank_by]
    if request.rank_by == "score":
        has_evidence_source = pl.col("source").is_in(EVIDENCE_SOURCES)
        key = pl.when(has_evidence_source).then(_RANKING_KEYS["probability"]).otherwise(key)
    return rows.sort(key, *EVIDENCE_ORDER, descending=True, nulls_last=True)


def _build_stratum_expression(quotas: Mapping[str, int]) -> pl.Expr:
    region = pl.col("region").str.to_lowercase()
    return pl.when(region.is_in(list(quotas))).then(region).otherwise(pl.lit(DEFAULT_STRATUM))


def _build_entry_condition(
    pool: pl.DataFrame, low_scorers: pl.DataFrame, request: CampaignRequest, pool_size: int
) -> pl.Expr:
    """Build a necessary condition for a row to displace one of `pool` or of `low_scorers`.

    Few rows meet it, so the others need not be copied and ranked.
    """

    def match_top_values(rows: pl.DataFrame, name: str) -> pl.Expr:
        limits = (
            rows.drop_nulls(name)
            .group_by("stratum")
            .agg(pl.col(name).top_k(pool_size).min(), pl.len())
            .filter(pl.col("len") >= pool_size)
        )
        is_full = limits.height == len({*request.quotas, DEFAULT_STRATUM})
        return pl.col(name) >= limits[name].min() if is_full else pl.lit(True)

    if low_scorers.height < LOW_SCORER_COUNT:
        return pl.lit(True)
    condition = match_top_values(pool.filter("is_prioritized"), "key")
    if request.random_share:
        condition |= match_top_values(pool, "draw")
    return condition | (pl.col("score") <= low_scorers["score"].max())


def _prune_candidates(
    rows: pl.DataFrame, eligibility: Eligibility, request: CampaignRequest, pool_size: int
) -> pl.DataFrame:
    """Keep all tips, and per stratum the top `pool_size` of each other lead source."""
    subsets = [rows.filter(pl.col("customer_no").is_in(list(eligibility.tips)))]
    for stratum in rows.partition_by("stratum") if request.quotas else [rows]:
        subsets += [
            stratum.top_k(pool_size, by=RANKING_COLUMNS),
            stratum.drop_nulls("rule").top_k(pool_size, by=RANKING_COLUMNS),
        ]
        subsets += [
            source_rows.top_k(pool_size, by=EVIDENCE_ORDER)
            for source_rows in stratum.drop_nulls("evidence_source").partition_by("evidence_source")
        ]
        if request.random_share:
            subsets.append(stratum.top_k(pool_size, by="draw"))
    return pl.concat(subsets).unique("customer_no")
