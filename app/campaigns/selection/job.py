"""The campaign job: rank the eligible customers, explain the selected ones, and store them."""

import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import cache, partial

import polars as pl
from sqlalchemy import insert

from app.campaigns.prices.service import find_unknown_tariffs, list_prices
from app.campaigns.schemas import (
    CampaignRequest,
    CampaignResult,
    EligibilityCounts,
    Forecast,
)
from app.campaigns.selection.candidates import CandidatePool, scan_candidates
from app.campaigns.selection.eligibility import Eligibility
from app.campaigns.selection.evidence_sources import EvidenceSources, interleave_evidence
from app.campaigns.selection.forecast import MIN_CURVE_DEPTH, build_curve_ranking, compute_forecast
from app.campaigns.selection.lead_selector import LeadSelector, SelectedLead, find_rule_matches
from app.campaigns.selection.lead_storage import store_leads
from app.campaigns.selection.oracle_agreement import summarize_oracle_agreement
from app.campaigns.selection.size import resolve_size
from app.campaigns.service import get_campaign
from app.campaigns.stored_messages import StoredMessages
from app.campaigns.tables import campaigns
from app.campaigns.targeting.service import withdraw_exempt_leads
from app.core.concurrency import ContextThreadPool
from app.core.errors import ConflictError
from app.db.database import acquire_advisory_lock
from app.db.dataframes import encode_parquet
from app.modeling.feed_checks import load_feed_alerts
from app.modeling.scoring.batch import get_or_create_run
from app.modeling.scoring.parallel_fetch import share_snapshot
from app.modeling.scoring.scorer import Scorer
from app.modeling.training.upgrade import list_retraining_notes
from app.platform.jobs.context import JobContext
from app.platform.jobs.deduplication import SkippedJob, find_duplicate_job
from app.records.common.data_version import FEATURE_INPUT_RECORDS, get_data_version
from models.core.types import scale_progress
from models.i18n.language import LANGUAGES, use_language
from models.i18n.lazy import dump_text
from models.i18n.translation import gettext


def create_campaign(context: JobContext, request: CampaignRequest) -> CampaignResult | SkippedJob:
    """Create a draft campaign. If `unattended` and the data is unchanged, skip it instead."""
    # Serialized per utility, so that each campaign excludes the leads of those before it.
    acquire_advisory_lock(context.connection, f"campaigns {request.utility}")
    with context.database.snapshot() as snapshot:
        scorer = Scorer.open(context.database, snapshot, request, unsupervised=request.unsupervised)
        version = get_data_version(snapshot, *FEATURE_INPUT_RECORDS, "inspections")
        result_fields = {"data_version": version, "model_id": scorer.model_id}
        if request.unattended and (
            skipped := find_duplicate_job(context.connection, "campaign", request, **result_fields)
        ):
            return skipped
        with share_snapshot(scorer.snapshot) as shared, ContextThreadPool(1) as pool:
            start_feed_check = cache(
                partial(pool.submit, _check_feed, replace(scorer, snapshot=shared), request)
            )
            if request.unattended:
                context.progress(0, gettext("Checking the feed"))
                start_feed_check().result()
            campaign_id = _build_campaign(context, scorer, request, start_feed_check)
        campaign = get_campaign(context.connection, campaign_id)
    return CampaignResult(**dict(campaign), campaign_id=campaign.id, data_version=version)


def _check_feed(scorer: Scorer, request: CampaignRequest) -> list[str]:
    """Return the feed alerts as notes. If `unattended`, raise `ConflictError` for a failure."""
    alerts = load_feed_alerts(scorer.snapshot, scorer.as_of)
    failures = [alert for alert in alerts if alert.level == "failure"]
    if request.unattended and failures:
        causes = " ".join(str(alert.text) for alert in failures)
        raise ConflictError(
            gettext(
                "No campaign was created: the feed looks broken. {causes} If a file was wrong, "
                "undo its import and import the correct one.",
                causes=causes,
            ),
            alerts=[alert.model_dump(mode="json") for alert in failures],
        )
    if scorer.is_point_in_time:
        alerts = [alert for alert in alerts if alert.code != "stale_feed"]
    return [alert.text for alert in alerts]


def _build_campaign(
    context: JobContext,
    scorer: Scorer,
    request: CampaignRequest,
    start_feed_check: Callable[[], Future[list[str]]],
) -> int:
    """Select the leads, store them with the campaign, and return the campaign's id.

    `start_feed_check` starts `_check_feed` on another thread, unless it has already done so.
    """
    snapshot = scorer.snapshot
    prices = request.prices or list_prices(snapshot.connection).get(request.utility)
    size = resolve_size(request, prices)
    seed = secrets.randbelow(2**31) if request.seed is None else request.seed
    min_pool_size = MIN_CURVE_DEPTH if prices else 0
    evidence = EvidenceSources.load(scorer, request)
    eligibility = Eligibility(scorer, request, context.connection)
    rule_progress = scale_progress(context.progress, 0, 0.3)
    rule_matches = find_rule_matches(scorer, request.rules, rule_progress)
    scoring_progress = scale_progress(context.progress, 0.3 if request.rules else 0, 0.8)
    run = get_or_create_run(context, scorer, scoring_progress)
    # Scoring uses every core, and the explanation of the leads only one.
    feed_check = start_feed_check()
    selector = LeadSelector(
        scorer,
        request,
        eligibility.tips,
        run.load_cached_features(),
        follow_ups=eligibility.follow_ups,
    )
    scan = partial(
        scan_candidates, run, eligibility, request, evidence, rule_matches, seed=seed, prices=prices
    )
    pool, leads = _select_leads(context, selector, scan, size, min_pool_size)

    scores = [lead.score for lead in leads]
    sources = [lead.source for lead in leads]
    counts = pool.counts.model_copy(update={"rejected_by_oracle": len(selector.rejected)})
    lead_ids = pl.Series([score.customer_id for score in scores], dtype=pl.String)
    low_scorers = pool.low_scorers.filter(~pl.col("customer_id").is_in(lead_ids.implode()))
    low_verdicts = scorer.compute_verdicts(low_scorers.head(len(leads)), selector.cached_features)
    oracle = summarize_oracle_agreement(
        snapshot.connection, [score.oracle for score in scores], low_verdicts
    )
    forecast = None
    if scorer.model_id:
        forecast = compute_forecast(
            leads,
            build_curve_ranking(pool, leads, request),
            counts.eligible,
            prices,
            recalibration=scorer.recalibration,
            hit_rate_variance=evidence.compute_hit_variance(sources),
        )

    stored_request = request.model_copy(update={"seed": seed if request.random_share else None})
    size_notes = _iter_size_notes(request, size, len(leads), counts, forecast)
    evidence_notes = filter(None, [evidence.build_note(sources, pool.evidence_counts)])
    caveats = [{"text": dump_text(text)} for text in (*feed_check.result(), *scorer.list_notes())]
    statement = insert(campaigns).values(
        name=request.name,
        utility=request.utility,
        as_of=scorer.as_of,
        model_id=scorer.model_id,
        size=len(leads),
        oracle_agreement=oracle.leads,
        request=stored_request.model_dump(mode="json", exclude_defaults=True),
        prices=prices,
        forecast=forecast,
        counts=counts,
        oracle=oracle,
        notes=[
            *size_notes,
            *_iter_price_notes(scorer, request),
            *caveats,
            *_iter_retraining_notes(scorer),
            *evidence_notes,
        ],
        unread=encode_parquet(pool.unread),
    )
    campaign_id: int = context.connection.execute(statement.returning(campaigns.c.id)).scalar_one()
    store_leads(context.connection, scorer, campaign_id, leads, prices)
    withdraw_exempt_leads(context.connection)
    return campaign_id


def _select_leads(
    context: JobContext,
    selector: LeadSelector,
    scan: Callable[[int], CandidatePool],
    size: int,
    min_pool_size: int,
) -> tuple[CandidatePool, list[SelectedLead]]:
    """Select `size` leads from `scan(pool_size)`, enlarging the pool while that can add any."""
    pool_size = max(3 * size, min_pool_size)
    while True:
        context.progress(0.85, gettext("Explaining the leads"))
        pool = scan(pool_size)
        # Each call scans the readings, so the features likely to be needed are loaded at once.
        likely_rows = pl.concat(
            rows.head(size)
            for rows in (pool.top_ranked, pool.low_scorers, interleave_evidence(pool.candidates))
        )
        selector.cache_features(likely_rows.unique("customer_no"))
        leads, needs_larger_pool = selector.select_leads(pool.candidates, size, pool_size)
        if not needs_larger_pool:
            return pool, leads
        pool_size *= 3


def _iter_price_notes(scorer: Scorer, request: CampaignRequest) -> Iterator[StoredMessages]:
    """Yield a note on each unknown tariff of the request's own prices."""
    if request.prices:
        connection = scorer.snapshot.connection
        for tariff in find_unknown_tariffs(connection, request.utility, request.prices):
            yield {"unknown_tariff": {"tariff": tariff}}


def _iter_retraining_notes(scorer: Scorer) -> Iterator[StoredMessages]:
    """Yield the note on a model that an upgrade retrained, in each language that its card has."""
    translations = {}
    for language in LANGUAGES:
        with use_language(language):
            notes = list_retraining_notes(scorer.snapshot.connection, scorer.model_id)
        if not notes:
            return
        translations[language] = " ".join(notes)
    yield {"translations": translations}


def _iter_size_notes(
    request: CampaignRequest,
    requested_size: int,
    size: int,
    counts: EligibilityCounts,
    forecast: Forecast | None,
) -> Iterator[StoredMessages]:
    if size < requested_size:
        yield {"shortfall": {"size": size, "requested_size": requested_size, **dict(counts)}}
    if counts.recently_removed:
        yield {"recently_removed": {"days": request.rest_days, "count": counts.recently_removed}}
    if forecast and forecast.best_size is not None and forecast.best_size < size:
        yield {"unprofitable": {"best_size": forecast.best_size}}
