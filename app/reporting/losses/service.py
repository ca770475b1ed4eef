"""Building the loss estimate."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl

from app.campaigns.prices.service import list_prices
from app.campaigns.recalibration import MAX_CAMPAIGN_AGE
from app.core.settings import Settings
from app.db.database import Database, acquire_advisory_lock
from app.db.scope import get_regions
from app.modeling.features.energy_balance import get_first_supply_date
from app.modeling.scoring.scorer import Scorer
from app.modeling.training.registry import get_active_model_id
from app.platform.jobs.context import ALL_JOBS_LOCK
from app.records.default_as_of import get_default_as_of
from app.records.readings.segments import list_utilities
from app.records.snapshot import CustomerSnapshot
from app.reporting.back_bills.settings import list_settings
from app.reporting.energy_balance.schemas import BalanceRequest
from app.reporting.energy_balance.service import build_balance_report
from app.reporting.losses.notes import iter_notes
from app.reporting.losses.sample import RandomSample, load_sample
from app.reporting.losses.schemas import (
    AnnualLoss,
    BalanceTotal,
    LossReport,
    LossRequest,
    RegionLoss,
)
from app.reporting.losses.scores import RunStorage, score_sample, sum_population
from models.core.types import UNITS, Progress, Utility, ignore_progress, scale_progress
from models.loss_estimation.annual_rates import add_loss_months
from models.loss_estimation.auxiliary import add_sizes, sum_regions
from models.loss_estimation.estimator import MIN_SAMPLE_SIZE, Estimate, LossEstimator

# A region is estimated once this many inspections were drawn from frames that include it.
MIN_REGION_DRAWS = 30
# The total tolerates this fraction of customers in other regions, such as those without a region.
MAX_UNCOVERED_FRACTION = 0.02


def build_loss_report(
    database: Database,
    settings: Settings,
    request: LossRequest,
    progress: Progress = ignore_progress,
) -> LossReport:
    """Estimate the annual loss of the caller's regions, from their random inspections.

    Raises:
        OutdatedModelError: The active model awaits its retraining.
    """
    utility = request.utility
    with database.unscoped.transaction() as transaction:
        # Like a job, this may store a score run, which must not restore an erased customer.
        acquire_advisory_lock(transaction, ALL_JOBS_LOCK, shared=True)
        with database.snapshot() as connection:
            snapshot = CustomerSnapshot(database, connection, utility).with_all_records()
            has_readings = utility in list_utilities(connection)
            as_of = get_default_as_of(snapshot) if has_readings else None
            model_id = get_active_model_id(connection, utility)
            sample = load_sample(snapshot, as_of - MAX_CAMPAIGN_AGE if as_of else date.max)
            total = _count_sample(sample.rows, MIN_SAMPLE_SIZE - sample.rows.height)
            regions: list[RegionLoss] = []
            if as_of and not total.inspections_needed:
                scorer = Scorer(snapshot, model_id, as_of)
                storage = RunStorage(transaction, settings)
                total, regions = _estimate_losses(storage, scorer, sample, progress)
            has_balance = (
                has_readings and get_regions(connection) is None and get_first_supply_date(snapshot)
            )
    return LossReport(
        utility=utility,
        unit=UNITS[utility],
        currency=settings.currency,
        as_of=as_of,
        model_id=model_id,
        total=total,
        regions=regions if request.by else None,
        sample=sample.summary,
        balance=_sum_balance(database, utility, progress) if has_balance else None,
        notes=list(iter_notes(total, sample.summary)),
    )


def _estimate_losses(
    storage: RunStorage, scorer: Scorer, sample: RandomSample, progress: Progress
) -> tuple[AnnualLoss, list[RegionLoss]]:
    """Return the total, and the regions by descending energy."""
    connection, utility = scorer.snapshot.connection, scorer.snapshot.utility
    # Scores depend on the statistics of all regions.
    with scorer.snapshot.suspend_scope() as unscoped:
        scorer = Scorer(unscoped, scorer.model_id, scorer.as_of)
        cells = sum_population(storage, scorer, scale_progress(progress, 0, 0.6))
        rows = score_sample(scorer, sample.rows, scale_progress(progress, 0.6, 1))
        rows = add_loss_months(add_sizes(rows, cells), list_settings(connection)[utility])
    prices = list_prices(connection).get(utility)
    price = prices.build_price_expression(pl.col("tariff_key")) if prices else pl.lit(0.0)
    sums = sum_regions(cells, price)
    if (visible_names := get_regions(connection)) is not None:
        sums = sums.filter(pl.col("region_key").is_in([name.lower() for name in visible_names]))
    estimator = LossEstimator.fit(rows, sums)

    regions = []
    money = 0.0
    for row in sums.iter_rows(named=True):
        key = row["region_key"]
        estimate = estimator.estimate_region_loss(key)
        unit_price = row["auxiliary_money"] / (row["auxiliary"] or 1)
        money += estimate.energy * unit_price
        loss = _count_sample(
            rows.filter(region_key=key), MIN_REGION_DRAWS - sample.count_draws(key)
        )
        loss = _add_estimate(loss, row["customers"], estimate, unit_price if prices else None)
        regions.append(RegionLoss(**dict(loss), region=row["region"]))

    estimate = estimator.estimate_loss(np.ones(len(estimator.region_keys), bool))
    unit_price = float(sums["auxiliary_money"].sum()) / float(sums["auxiliary"].sum() or 1)
    total = _add_estimate(
        _count_sample(rows, _count_missing_draws(regions)),
        int(sums["customers"].sum()),
        estimate,
        (money / estimate.energy if estimate.energy else unit_price) if prices else None,
    )
    return total, sorted(regions, key=lambda loss: (loss.energy is None, -(loss.energy or 0)))


def _count_sample(rows: pl.DataFrame, missing_count: int) -> AnnualLoss:
    """Return the counts of the inspections `rows`, without an estimate."""
    return AnnualLoss(
        inspections=rows.height,
        losses_found=rows["loss"].sum(),
        inspections_needed=max(missing_count, 0),
    )


def _count_missing_draws(regions: Sequence[RegionLoss]) -> int:
    """Return how many inspections of an unfiltered campaign the total still needs."""
    uncovered = [region for region in regions if region.inspections_needed]
    uncovered_count, customer_count = (
        sum(region.customers or 0 for region in group) for group in (uncovered, regions)
    )
    if uncovered_count <= MAX_UNCOVERED_FRACTION * customer_count:
        return 0
    return max(region.inspections_needed for region in uncovered)


def _add_estimate(
    loss: AnnualLoss, customer_count: int, estimate: Estimate, unit_price: float | None
) -> AnnualLoss:
    """Return `loss` with its customers and, unless it needs more inspections, its estimate."""
    fields: dict[str, object] = {"customers": customer_count}
    for name, factor in (("energy", 1), ("money", unit_price)):
        if factor is not None and not loss.inspections_needed:
            value, low, high = (round(float(amount * factor), 0) for amount in estimate)
            fields |= {name: value, f"{name}_interval": (low, high)}
    return loss.model_copy(update=fields)


def _sum_balance(database: Database, utility: Utility, progress: Progress) -> BalanceTotal | None:
    """Sum the areas of the level with the most customers. Each is scaled to twelve months."""
    report, areas = build_balance_report(
        database, BalanceRequest(utility=utility, limit=1), progress
    )
    levels = (
        areas.drop_nulls("unexplained")
        .group_by("level")
        .agg(
            pl.sum("customers"),
            areas=pl.len(),
            energy=(pl.col("unexplained") * 12 / pl.col("months")).sum().round(),
        )
    )
    if levels.is_empty():
        return None
    level = levels.sort("customers", "areas").row(-1, named=True)
    return BalanceTotal(**level, period_start=report.period_start, period_end=report.period_end)
