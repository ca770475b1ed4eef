"""A year of monthly campaigns against the simulator's truth, with the outcomes fed back.

usage: python benchmarks/twelve_campaigns.py [SEED ...]      (by default 1 to 5)

Each selection strategy starts from the same three years of history, and continues in a separate
simulation, where the losses that it finds are repaired. Models are retrained quarterly.
"""

import sys
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from interfaces import print_table

from app.campaigns.lifecycle import close_campaign
from app.campaigns.schemas import CampaignRequest
from app.campaigns.service import get_campaign_with_leads
from app.core.settings import Settings
from app.db.migrations import open_database
from app.ingestion.schemas import ImportRequest
from app.modeling.training.schemas import TrainingRequest
from app.worker.runner import run_job_inline
from models.simulator.simulation import Simulation

CUSTOMER_COUNT = 20_000
HISTORY_MONTHS = 36
CAMPAIGN_COUNT = 12
LEAD_COUNT = 100
REST_MONTHS = 3
RETRAIN_INTERVAL_MONTHS = 3


class Scenario:
    """A simulated utility, and its records so far by month."""

    def __init__(self, seed):
        self.simulation = Simulation(
            customers=CUSTOMER_COUNT, months=HISTORY_MONTHS, seed=seed, last_day=date(2023, 12, 31)
        )
        self.ids = self.simulation.build_customer_records()["customer_id"]
        self.readings = []
        self.inspections = []
        self.supplies = []
        for _ in range(HISTORY_MONTHS):
            self.advance_month(None)

    def advance_month(self, ids):
        """Simulate a month, inspecting `ids` unless that is None, and return its inspections."""
        inspection_masks = (
            None if ids is None else {"electricity": self.ids.is_in(list(ids)).to_numpy()}
        )
        readings, inspections = self.simulation.advance_month(inspection_masks)
        self.readings.append(readings)
        self.inspections.append(inspections)
        self.supplies.append(self.simulation.read_supplies())
        return inspections

    def list_eligible_ids(self):
        """Return the ids of the customers with no inspection in the last `REST_MONTHS`."""
        recent = pl.concat(self.inspections[-REST_MONTHS:]).filter(utility="electricity")
        return self.ids.filter(~self.ids.is_in(recent["customer_id"].implode()))


def select_at_random(scenario, seed):
    """Yield each month's leads, sampled at random."""
    while True:
        yield scenario.list_eligible_ids().sample(
            LEAD_COUNT, seed=seed * 100 + len(scenario.readings)
        )


def select_by_drop(scenario, seed):
    """Yield each month's leads, by the year-on-year drop over the last six months."""

    def compute_mean_consumption(months):
        rows = pl.concat(months).filter(utility="electricity")
        return rows.group_by("customer_id").agg(pl.mean("consumption"))

    while True:
        means = compute_mean_consumption(scenario.readings[-6:]).join(
            compute_mean_consumption(scenario.readings[-18:-12]), "customer_id", suffix="_then"
        )
        means = means.filter(
            pl.col("consumption_then") > 0,
            pl.col("customer_id").is_in(scenario.list_eligible_ids().implode()),
        )
        shuffled = means.sort("customer_id").sample(fraction=1, shuffle=True, seed=seed)
        yield shuffled.sort(
            pl.col("consumption") / pl.col("consumption_then"), maintain_order=True
        )["customer_id"].head(LEAD_COUNT)


def build_meterhound_strategy(rank_by, *records):
    """Return a strategy that runs campaigns by `rank_by`, also importing `records`."""

    def select_with_meterhound(scenario, seed):
        with (
            tempfile.TemporaryDirectory(prefix="meterhound-benchmark-") as directory,
            open_database(Settings(data_dir=Path(directory), database_url=None)) as database,
        ):

            def import_rows(record, rows):
                rows.write_parquet(file := Path(directory, "rows.parquet"))
                run_job_inline(
                    database,
                    Settings(),
                    "import",
                    ImportRequest(record=record, file_name=file.name),
                    file=file,
                )

            imported_customers = scenario.simulation.build_customer_records()
            imported_month_count = 0
            import_rows("customers", imported_customers)
            for month in range(CAMPAIGN_COUNT):
                for record in ("readings", "inspections", *records):
                    import_rows(record, pl.concat(getattr(scenario, record)[imported_month_count:]))
                current_customers = scenario.simulation.build_customer_records()
                imported_month_count = len(scenario.readings)
                changed = current_customers.join(
                    imported_customers, current_customers.columns, "anti", nulls_equal=True
                )
                import_rows(
                    "customers",
                    changed.with_columns(valid_from=scenario.readings[-1]["period_end"].max()),
                )
                imported_customers = current_customers
                if month % RETRAIN_INTERVAL_MONTHS == 0:
                    run_job_inline(
                        database,
                        Settings(),
                        "training",
                        TrainingRequest(booster="catboost", resampling="none"),
                    )
                campaign = run_job_inline(
                    database,
                    Settings(),
                    "campaign",
                    CampaignRequest(size=LEAD_COUNT, rank_by=rank_by),
                )
                with database.transaction() as connection:
                    leads = get_campaign_with_leads(connection, campaign["id"]).leads
                    close_campaign(connection, campaign["id"])
                yield [lead.customer_id for lead in leads]

    return select_with_meterhound


STRATEGIES = {
    "random": select_at_random,
    "drop rule": select_by_drop,
    "score": build_meterhound_strategy("score"),
    "value": build_meterhound_strategy("value"),
    "value, with balance": build_meterhound_strategy("value", "supplies"),
}


def run_strategy(strategy, seed):
    """Run a year of campaigns, and return the hit rate and the recovery per inspection."""
    scenario = Scenario(seed)
    campaigns = STRATEGIES[strategy](scenario, seed)
    inspections = pl.concat(scenario.advance_month(next(campaigns)) for _ in range(CAMPAIGN_COUNT))
    campaigns.close()
    result = {"way": strategy, "seed": seed, "hit rate": (inspections["outcome"] == "ntl").mean()}
    result["kWh per visit"] = inspections["recovered"].sum() / inspections.height
    print(result, file=sys.stderr)
    return result


if __name__ == "__main__":
    seeds = [int(seed) for seed in sys.argv[1:]] or range(1, 6)
    results = pl.DataFrame(
        [run_strategy(strategy, seed) for seed in seeds for strategy in STRATEGIES]
    )
    energy = pl.col("kWh per visit")
    means = results.group_by("way", maintain_order=True).agg(
        pl.mean("hit rate"),
        energy.mean(),
        standard_error=energy.std() / np.sqrt(len(seeds)),
        lowest=energy.min(),
        highest=energy.max(),
    )
    print_table(means.to_dicts())
