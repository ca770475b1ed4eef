"""Selection of leads from a random sample, direct evidence, tips, rules and the ranking."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from app.campaigns.prices.schemas import Prices
from app.campaigns.schemas import EVIDENCE_SOURCES, CampaignRequest, LeadSource
from app.campaigns.selection.candidates import DEFAULT_STRATUM, sort_leads
from app.campaigns.selection.evidence_sources import describe_evidence, interleave_evidence
from app.campaigns.stored_messages import StoredMessages
from app.core.errors import NotFoundError
from app.modeling.features.inputs import EncodedFeatureInputs, fetch_feature_inputs
from app.modeling.features.service import FeatureBuilder
from app.modeling.oracle.service import list_rules, validate_rule
from app.modeling.scoring.rankers import get_custom_columns
from app.modeling.scoring.schemas import ExplainedScore
from app.modeling.scoring.scorer import Scorer
from models.core.types import Progress
from models.explanations.oracle import Rule, list_rule_features
from models.i18n.translation import gettext

EXPLANATION_BATCH_SIZE = 20_000
# Tips are often wrong, so they must not displace the whole ranking.
MAX_TIP_FRACTION = 0.5
MAX_EVIDENCE_FRACTION = 0.5
_ORACLE_SOURCES = ("model", "unsupervised", *EVIDENCE_SOURCES)


@dataclass(frozen=True)
class SelectedLead:
    """A selected customer's score, and the source and explanation of the selection."""

    score: ExplainedScore
    source: LeadSource
    why: StoredMessages
    # The price of one unit in the customer's tariff.
    unit_price: float

    def compute_net_value(self, prices: Prices | None) -> float | None:
        """Return the expected net value, or None without `prices` or an expected recovery."""
        if prices is None or (recovery := self.score.expected_recovery) is None:
            return None
        return float(prices.compute_net_value(recovery, self.unit_price))


@dataclass
class LeadSelector:
    """Selects leads from a candidate pool. Explanations are cached for a retry with a larger pool.

    Attributes:
        tips: The note of each open tip, by `customer_no`.
        cached_features: The feature rows cached with the score run, and by `cache_features`.
        follow_ups: In a campaign with `follow_up`, the `why` of each candidate, by `customer_no`.
        rejected: The `customer_no` of each customer skipped because of `drop_rejected`.
    """

    scorer: Scorer
    request: CampaignRequest
    tips: Mapping[int, str]
    cached_features: pl.DataFrame
    follow_ups: Mapping[int, StoredMessages] = field(default_factory=dict)
    rejected: set[int] = field(default_factory=set)
    _explained: dict[int, ExplainedScore] = field(default_factory=dict)

    def select_leads(
        self, candidates: pl.DataFrame, size: int, pool_size: int
    ) -> tuple[list[SelectedLead], bool]:
        """Select up to `size` leads from `candidates` (see `CandidatePool`), within the quotas.

        Returns:
            The leads in rank order, and whether a larger `pool_size` could fill more slots.
        """
        quotas = self.request.quotas
        slot_counts = {**quotas, DEFAULT_STRATUM: size - sum(quotas.values())}
        leads: dict[int, SelectedLead] = {}
        needs_larger_pool = False
        for stratum, slot_count in slot_counts.items():
            rows = candidates.filter(stratum=stratum)
            stratum_leads = self._select_in_stratum(rows, slot_count, pool_size)
            leads |= stratum_leads
            needs_larger_pool |= len(stratum_leads) < slot_count and rows.height >= pool_size
        sources = pl.DataFrame(
            {"customer_no": list(leads), "source": [lead.source for lead in leads.values()]},
            {"customer_no": pl.Int32, "source": pl.String},
        )
        ranked_nos = sort_leads(candidates.join(sources, "customer_no"), self.request)[
            "customer_no"
        ]
        return [leads[customer_no] for customer_no in ranked_nos], needs_larger_pool

    def cache_features(self, rows: pl.DataFrame) -> None:
        """Add the features of up to `EXPLANATION_BATCH_SIZE` distinct `rows` to the cache."""
        missing = rows.join(self.cached_features.select("customer_no"), "customer_no", "anti")
        if missing.height:
            loaded = self.scorer.load_feature_rows(missing.head(EXPLANATION_BATCH_SIZE))
            self.cached_features = pl.concat([self.cached_features, loaded], how="diagonal_relaxed")

    def explain_scores(self, rows: pl.DataFrame) -> list[ExplainedScore]:
        """Return the score and reasons of each of the candidates `rows`, in order."""
        uncached = rows.filter(~pl.col("customer_no").is_in(list(self._explained)))
        for batch in uncached.sort("customer_no").iter_slices(EXPLANATION_BATCH_SIZE):
            scores = self.scorer.explain(batch, self.cached_features)
            self._explained |= zip(batch["customer_no"], scores, strict=True)
        return [self._explained[customer_no] for customer_no in rows["customer_no"]]

    def _select_in_stratum(
        self, rows: pl.DataFrame, slot_count: int, pool_size: int
    ) -> dict[int, SelectedLead]:
        """Fill `slot_count` slots from each source in turn. Return the leads by `customer_no`."""
        random_rows = rows.sort("draw", descending=True).with_columns(source=pl.lit("random"))
        evidence_rows = interleave_evidence(rows).with_columns(source="evidence_source")
        has_tip = pl.col("customer_no").is_in(list(self.tips))
        tip_rows = rows.filter(has_tip).with_columns(source=pl.lit("tip"))
        rule_rows = rows.drop_nulls("rule").with_columns(source=pl.lit("rule"))
        ranked_rows = rows.head(pool_size).with_row_index("rank", 1)
        ranked_source = "model" if self.scorer.model_id else "unsupervised"
        ranked_rows = ranked_rows.with_columns(
            source=pl.lit("follow_up" if self.request.follow_up else ranked_source)
        )
        leads: dict[int, SelectedLead] = {}

        def add_leads(source_rows: pl.DataFrame, max_count: int) -> None:
            unselected = source_rows.filter(~pl.col("customer_no").is_in(list(leads)))
            leads.update(self._take_leads(unselected, min(max_count, slot_count - len(leads))))

        tip_count = min(round(max(1, slot_count * MAX_TIP_FRACTION)), tip_rows.height)
        rule_count = min(round(slot_count * self.request.rule_share), rule_rows.height)
        # First, so that these are an unbiased sample of all eligible customers.
        add_leads(random_rows, round(slot_count * self.request.random_share))
        # Before tips and rules, so that a customer who is in both is ranked by the evidence.
        unreserved_count = max(0, slot_count - len(leads) - tip_count - rule_count)
        add_leads(evidence_rows, min(int(slot_count * MAX_EVIDENCE_FRACTION), unreserved_count))
        add_leads(tip_rows, tip_count)
        add_leads(rule_rows, rule_count)
        add_leads(ranked_rows, slot_count)
        return leads

    def _take_leads(self, rows: pl.DataFrame, lead_count: int) -> dict[int, SelectedLead]:
        """Return the first `lead_count` acceptable `rows` as leads, by `customer_no`.

        `rows` are candidates with `source`, and with `rank` if that is the ranking.
        """
        requires_oracle = self.request.drop_rejected and rows["source"].is_in(_ORACLE_SOURCES).any()
        leads: dict[int, SelectedLead] = {}
        while rows.height and (missing_count := lead_count - len(leads)):
            # Each batch reads the readings again, so allow for rejections in advance.
            batch_size = max(3 * missing_count, 100) if requires_oracle else missing_count
            batch = rows.head(batch_size)
            rows = rows.slice(batch_size)
            scores = self.explain_scores(batch)
            for row, score in zip(batch.iter_rows(named=True), scores, strict=True):
                if len(leads) == lead_count:
                    break
                if requires_oracle and not score.oracle.agrees:
                    self.rejected.add(row["customer_no"])
                else:
                    leads[row["customer_no"]] = self._build_lead(row, score)
        return leads

    def _build_lead(self, row: Mapping[str, Any], score: ExplainedScore) -> SelectedLead:
        """Build the lead of the candidate `row`, with its evidence in the estimates and `why`."""
        why = self.follow_ups.get(row["customer_no"], {}) | self._describe_source(row)
        if row["evidence_source"] is None:
            return SelectedLead(score, row["source"], why, row["unit_price"])
        estimates = {"score": row["score"]}
        if score.probability is not None:
            estimates["probability"] = row["probability"]
            estimates["expected_recovery"] = row["probability"] * row["recoverable"]
            # The model's type of loss means little if the model sees no loss.
            if score.probability < row["evidence_probability"]:
                estimates["likely_type"] = None
        why = describe_evidence(row, self.request.utility) | why
        score = score.model_copy(update=estimates)
        return SelectedLead(score, row["source"], why, row["unit_price"])

    def _describe_source(self, row: Mapping[str, Any]) -> StoredMessages:
        """Return why its `source` selected the candidate `row`, apart from any evidence."""
        match row["source"]:
            case "random":
                return {"random": {}}
            case "rule":
                return {"rule": {"rule": row["rule"]}}
            case "model" | "unsupervised":
                return self._describe_rank(row)
        note = self.tips.get(row["customer_no"])
        return {"tip": {"note": note}} if note else {}

    def _describe_rank(self, row: Mapping[str, Any]) -> StoredMessages:
        """Return the `why` of a ranked lead from its `rank`, `stratum` and `is_prioritized`."""
        if not row["is_prioritized"]:
            return {"deprioritized": {}}
        basis = self.request.rank_by if self.scorer.model_id else "unsupervised"
        if row["stratum"] == DEFAULT_STRATUM:
            return {f"rank.{basis}": {"rank": row["rank"]}}
        return {f"region_rank.{basis}": {"rank": row["rank"], "region": row["stratum"].title()}}


def find_rule_matches(
    scorer: Scorer, requested_rules: Sequence[Rule | str], progress: Progress
) -> pl.DataFrame:
    """Return `customer_no` and the first matching `rule` of each customer that matches any.

    A string in `requested_rules` is the name of a stored rule.
    """
    empty = pl.DataFrame(schema={"customer_no": pl.Int32, "rule": pl.String})
    if not requested_rules:
        return empty
    snapshot = scorer.snapshot
    columns = get_custom_columns(scorer.ensemble)
    stored_rules = {rule.name: rule for rule in list_rules(snapshot.connection)}
    if unknown_names := [
        name for name in requested_rules if isinstance(name, str) and name not in stored_rules
    ]:
        raise NotFoundError(gettext("There is no rule {name!r}.", name=unknown_names[0]))
    rules = [
        stored_rules[rule] if isinstance(rule, str) else validate_rule(rule)
        for rule in requested_rules
    ]
    first_match = pl.coalesce(
        pl.when(rule.to_predicate(list_rule_features(columns))).then(pl.lit(rule.name))
        for rule in rules
    )
    builder = FeatureBuilder.load(snapshot, pl.Series([scorer.as_of]), columns)

    def match_rules(inputs: EncodedFeatureInputs) -> pl.DataFrame:
        features = builder.build(
            inputs.ids.decode().with_columns(as_of=scorer.as_of), builder.decode_inputs(inputs)
        )
        return features.select("customer_no", rule=first_match).drop_nulls()

    matches = snapshot.map_partitions(
        partial(fetch_feature_inputs, snapshot), match_rules, None, progress, "Applying the rules"
    )
    return pl.concat([empty, *matches])
