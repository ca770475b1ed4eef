"""The loss estimate's coverage, and the recalibration's effect, on simulated utilities.

usage: python benchmarks/loss_estimate.py [SEED ...]

Each seed is a utility with a trained model. Samples of its eligible customers are inspected by the
simulator's inspectors, and given to the product's estimator in this process. The first utility then
runs one campaign through the command line. The estimator's constants were chosen on seeds 1 to 3.
"""

import copy
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
from interfaces import open_command_line, print_table

from app.campaigns.removed_leads import compute_hits_interval
from app.campaigns.schemas import DEFAULT_REST_DAYS
from app.core.settings import Settings
from app.db.migrations import open_database
from app.modeling.scoring.schemas import ScoringOptions
from app.modeling.scoring.scorer import Scorer
from app.records.common.customer_keys import fetch_customer_keys
from app.reporting.losses.scores import RunStorage, score_sample, sum_population
from models.back_billing.schemas import BackBillSettings
from models.core.types import LOSS_TYPES, TRAINING_OUTCOMES, ignore_progress
from models.ensemble.recalibration import fit_recalibration
from models.loss_estimation.annual_rates import DAYS_PER_MONTH, add_loss_months
from models.loss_estimation.auxiliary import add_sizes, build_name_key, sum_regions
from models.loss_estimation.estimator import LossEstimator
from models.simulator import inspectors
from models.simulator.simulation import Simulation

CUSTOMER_COUNT = 30_000
MONTH_COUNT = 36
SEEDS = (11, 12, 13, 14)
LAST_DAY = date(2024, 12, 31)
AS_OF = LAST_DAY + timedelta(1)
TRAINING_OPTIONS = {"booster": "catboost", "resampling": "none"}
SAMPLE_COUNT = 100
SAMPLE_SIZES = (100, 300, 1000, 3000)
CALIBRATION_SAMPLE_COUNT = 40
TOP_COUNT = 300
IS_DECIDED = pl.col("outcome").is_in(TRAINING_OUTCOMES)


class SimulatedUtility:
    """A simulation, and an installation that has its records and a model.

    `customers` has a row per customer, in the simulator's order, with their scores and the truth.
    """

    def __init__(self, meterhound, seed):
        self.rng = np.random.default_rng(seed)
        self.simulation = Simulation(
            customers=CUSTOMER_COUNT, months=MONTH_COUNT, seed=seed, last_day=LAST_DAY
        )
        months = [
            (*self.simulation.advance_month(), self.simulation.read_supplies())
            for _ in range(MONTH_COUNT)
        ]
        readings, inspections, self.supplies = map(pl.concat, zip(*months, strict=True))
        records = self.simulation.build_customer_records()
        import_frames(meterhound, customers=records, readings=readings, inspections=inspections)
        meterhound.train_model(**TRAINING_OPTIONS)
        recent_ids = inspections.filter(
            pl.col("outcome") != "no_access",
            pl.col("inspected_on") >= AS_OF - timedelta(DEFAULT_REST_DAYS),
            utility="electricity",
        )["customer_id"]
        customers = records.select(
            "customer_id",
            "tariff",
            build_name_key("region"),
            as_of=AS_OF,
            inspected_on=AS_OF,
            billed_days=pl.lit(None, pl.Int32),
            is_eligible=~pl.col("customer_id").is_in(recent_ids.implode()),
        )
        customers, cells = score_installation(meterhound, customers)
        self.regions = sum_regions(cells, pl.lit(0))
        self.customers = add_loss_months(add_sizes(customers, cells), BackBillSettings()).hstack(
            compute_true_losses(self.simulation)
        )
        self.eligible = np.flatnonzero(self.customers["is_eligible"])
        self.ranked = self.eligible[
            np.argsort(-self.customers["probability"][self.eligible].to_numpy())
        ]

    def inspect_customers(self, indexes):
        """Return the rows `indexes` of `customers`, with `outcome`, `recovered` and `loss`."""
        mask = np.zeros(CUSTOMER_COUNT, bool)
        mask[indexes] = True
        # A copy, since an inspection repairs what it finds.
        meters = copy.deepcopy(self.simulation.meters["electricity"])
        days = np.zeros(CUSTOMER_COUNT, int)
        outcomes = inspectors.inspect_customers(
            self.rng, meters, self.simulation.premises, mask, days
        )
        return self.customers.filter(mask).hstack(
            outcomes.select("outcome", "ntl_type", "recovered", loss=pl.col("outcome") == "ntl")
        )


def import_frames(meterhound, **frames):
    """Import each frame as the record of its name."""
    for record, frame in frames.items():
        frame.write_parquet(path := meterhound.directory / f"{record}.parquet")
        meterhound.import_file(record, path)


def score_installation(meterhound, customers):
    """Return `customers` with the columns from `score_sample`, and the population's cells."""
    settings = Settings(data_dir=meterhound.environment["METERHOUND_DATA_DIR"], database_url="")
    with (
        open_database(settings) as database,
        database.transaction() as transaction,
        database.snapshot() as connection,
    ):
        scorer = Scorer.open(database, connection, ScoringOptions())
        keys = fetch_customer_keys(connection, customers["customer_id"])
        customers = customers.join(keys, "customer_id", maintain_order="left")
        return (
            score_sample(scorer, customers, ignore_progress),
            sum_population(RunStorage(transaction, settings), scorer, ignore_progress),
        )


def compute_true_losses(simulation):
    """Return each customer's `true_energy` a year, and the `detection` probability of their loss.

    That is what the current loss took in the last year, scaled to twelve months if it is younger.
    """
    months = ((AS_OF - pl.col("began_on")).dt.total_days() / DAYS_PER_MONTH).round().clip(1, 12)
    return (
        simulation.build_ground_truth()
        .filter(utility="electricity")
        .select(
            true_energy=(pl.col("lost_last_year") * 12 / months).fill_null(0),
            detection=pl.col("ntl_type").replace_strict(
                LOSS_TYPES, inspectors.DETECTION_PROBABILITIES.tolist(), default=0
            ),
        )
    )


def describe_estimate(estimate, customers):
    """Return an estimate's `energy`, `low` and `high`, and the truth about `customers`."""
    energy = customers["true_energy"]
    return dict(zip(("energy", "low", "high"), estimate, strict=True)) | {
        "truth": energy.sum(),
        "detectable": energy.dot(customers["detection"]),
    }


def iter_estimates(utility):
    """Yield a row per sample and method, and per region."""
    customers = utility.customers
    by_region = customers.partition_by("region_key", as_dict=True)
    scenarios = [
        *(("estimator", size, utility.eligible) for size in SAMPLE_SIZES),
        ("no recovered", 1000, utility.eligible),
        ("top held by a campaign", 1000, utility.ranked[TOP_COUNT:]),
    ]
    for method, size, frame in scenarios:
        for _ in range(SAMPLE_COUNT):
            # Visits without an outcome are replaced, so that `size` have one.
            drawn = utility.inspect_customers(utility.rng.choice(frame, 2 * size, replace=False))
            sample = drawn.filter(IS_DECIDED).sample(size, seed=int(utility.rng.integers(2**31)))
            if method == "no recovered":
                sample = sample.with_columns(recovered=pl.lit(None, pl.Float64))
            estimator = LossEstimator.fit(sample, utility.regions)
            total = estimator.estimate_loss(np.ones(len(estimator.region_keys), bool))
            yield {"method": method, "size": size, **describe_estimate(total, customers)}
            if method != "estimator":
                continue
            for (key,), rows in by_region.items():
                estimate = estimator.estimate_region_loss(key)
                yield {
                    "method": "estimator, by region",
                    "size": size,
                    **describe_estimate(estimate, rows),
                }
            annual = (sample["recovered"].fill_null(0) * 12 / sample["loss_months"]) * len(frame)
            mean, margin = annual.mean(), 1.96 * annual.std() / size**0.5
            expansion = mean, max(mean - margin, 0), mean + margin
            yield {"method": "sample mean", "size": size, **describe_estimate(expansion, customers)}


def summarize_estimates(estimates):
    """Return the coverage, error and interval width of each method and sample size."""
    ratio = pl.col("energy") / pl.col("truth")
    return (
        estimates.group_by("method", "size")
        .agg(
            samples=pl.len(),
            coverage=pl.col("truth").is_between("low", "high").mean(),
            coverage_of_detectable=pl.col("detectable").is_between("low", "high").mean(),
            bias=ratio.mean() - 1,
            bias_of_detectable=(pl.col("energy") / pl.col("detectable")).mean() - 1,
            median_error=(ratio - 1).abs().median(),
            rms_error=((ratio - 1) ** 2).mean().sqrt(),
            low=(pl.col("low") / pl.col("energy")).fill_nan(None).median(),
            high=(pl.col("high") / pl.col("energy")).median(),
        )
        .sort("method", "size")
    )


def iter_calibrations(utility):
    """Yield the error of the probabilities on all customers, and on the next campaign's leads."""
    probabilities = utility.customers["probability"].to_numpy()
    hit_rates = utility.customers["detection"].to_numpy()
    for random_count, ranked_count in ((0, 0), (300, 0), (1000, 0), (1000, TOP_COUNT), (3000, 0)):
        for _ in range(CALIBRATION_SAMPLE_COUNT):
            # The earlier campaign and the next one share the top of the ranking.
            top = utility.rng.permutation(utility.ranked[: 2 * TOP_COUNT])
            drawn = utility.rng.choice(utility.eligible, random_count, replace=False)
            outcomes = pl.concat(
                utility.inspect_customers(indexes).with_columns(
                    is_random=is_random, is_other_model=False
                )
                for indexes, is_random in ((drawn, True), (top[:ranked_count], False))
            )
            recalibration = fit_recalibration(outcomes.filter(IS_DECIDED))
            next_leads = utility.inspect_customers(top[TOP_COUNT:]).filter(IS_DECIDED)
            corrected, forecast, variance = probabilities, next_leads["probability"].to_numpy(), 0
            if recalibration:
                corrected, forecast = map(recalibration.correction.apply, (corrected, forecast))
                variance = recalibration.compute_hit_variance(forecast)
            low, high = compute_hits_interval(
                forecast.sum(), variance + forecast @ (1 - forecast), len(forecast)
            )
            yield {
                "random": random_count,
                "ranked": ranked_count,
                "base_error": corrected.sum() / hit_rates.sum() - 1,
                "top_error": forecast.sum() / next_leads["detection"].sum() - 1,
                "forecast_coverage": low <= next_leads["loss"].sum() <= high,
                "optimistic": recalibration is None or recalibration.is_optimistic,
            }


def run_command_line(meterhound, utility):
    """Run a campaign with random leads, and print the estimate before and after retraining."""
    import_frames(meterhound, supplies=utility.supplies)
    leads = meterhound.run_command("campaign", "create", size=2000, random_share=0.9, seed=1)[
        "leads"
    ]
    is_lead = utility.customers["customer_id"].is_in([lead["customer_id"] for lead in leads])
    inspected = utility.inspect_customers(np.flatnonzero(is_lead))
    columns = ("customer_id", "inspected_on", "outcome", "ntl_type", "recovered")
    import_frames(meterhound, inspections=inspected.select(*columns, utility=pl.lit("electricity")))
    remaining = utility.customers.join(inspected.filter("loss"), "customer_id", "anti")
    rows = []
    for step in ("first model", "retrained"):
        if step == "retrained":
            meterhound.train_model(**TRAINING_OPTIONS)
        scores = meterhound.score_customers(remaining.select("customer_id"))
        report = meterhound.run_command("losses")
        estimate = report["total"]["energy"], *report["total"]["energy_interval"]
        rows.append(
            {
                "step": step,
                **describe_estimate(estimate, remaining),
                "balance": report["balance"]["energy"],
                "base_error": scores["probability"].sum() / remaining["detection"].sum() - 1,
            }
        )
    print_table(rows)


if __name__ == "__main__":
    estimates, calibrations, model_sums = [], [], []
    for index, seed in enumerate(map(int, sys.argv[1:] or SEEDS)):
        with open_command_line() as meterhound:
            utility = SimulatedUtility(meterhound, seed)
            estimates += iter_estimates(utility)
            calibrations += iter_calibrations(utility)
            customers = utility.customers
            model_sum = customers["probability"].dot(customers["recoverable"])
            truth = customers["true_energy"].sum()
            model_sums.append(
                {"seed": seed, "truth": truth, "sum of expected_recovery": model_sum / truth}
            )
            if index == 0:
                run_command_line(meterhound, utility)
    print_table(model_sums)
    print_table(summarize_estimates(pl.DataFrame(estimates, infer_schema_length=None)).to_dicts())
    errors = pl.col("base_error", "top_error")
    print_table(
        pl.DataFrame(calibrations)
        .group_by("random", "ranked", maintain_order=True)
        .agg(pl.all().mean(), errors.abs().mean().name.prefix("absolute_"))
        .to_dicts()
    )
