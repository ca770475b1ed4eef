"""Real consumption histories with an injected loss, for back_bills.py."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl
from public_sets import DATASETS, split_by_hash

from models.back_billing.case import Case, get_history_range
from models.back_billing.history import add_months, build_daily_history
from models.back_billing.peers import build_peer_curve, list_aggregate_months
from models.core.arrays import DAYS_PER_MONTH
from models.core.schemas import CUSTOMER_VERSION_SCHEMA
from models.features.peers import aggregate_peers
from models.point_in_time.periods import build_periods
from models.point_in_time.reading_history import END_OF_TIME, ReadingHistory

# The customers per data set that give the peer curves and the cases.
POPULATION_SIZE = 30_000
LOSS_KINDS = {"step": 0.5, "gradual": 0.25, "bypass": 0.25}
FRACTION_RANGE = (0.2, 0.8)
RAMP_MONTH_RANGE = (3, 6)


@dataclass(frozen=True)
class Population:
    """Real customers, and the range of months before an inspection in which onsets are drawn."""

    # customer_no, customer_id, region, tariff, has_loss and inspected_on, which may be null.
    customers: pl.DataFrame
    readings: pl.DataFrame
    onset_month_range: tuple[int, int]


@dataclass(frozen=True)
class InjectedCase:
    """A case with and without an injected loss. `lost_energy` is the truth within the cap."""

    original: Case
    injected: Case
    kind: str
    fraction: float
    onset: date
    lost_energy: float


def load_energizados(directory):
    """Load the complete histories: the 12 months before each inspection."""
    months = [f"{lag}_anterior" for lag in range(1, 13)]
    rows = (
        pl.read_parquet(DATASETS["Energizados"][0].find_path(directory))
        .filter(pl.all_horizontal(pl.col(months).fill_nan(None).is_not_null()))
        .sort("index")
        .sample(POPULATION_SIZE, seed=0, shuffle=True)
        .with_columns(
            customer_no=pl.int_range(pl.len(), dtype=pl.Int32),
            customer_id=pl.col("index").cast(str),
            region="zona",
            tariff="tipo_tarifa",
            has_loss=pl.col("target") == 1,
            inspected_on=pl.col("fecha_inspeccion").dt.date().dt.month_start(),
        )
    )
    lag = pl.format("-{}mo", pl.col("variable").str.strip_suffix("_anterior"))
    start = pl.col("inspected_on").dt.offset_by(lag)
    readings = rows.unpivot(months, index=["customer_no", "inspected_on"]).select(
        "customer_no", period_start=start, period_end=start.dt.month_end(), consumption="value"
    )
    return Population(rows, readings, (2, 9))


def load_steg(directory, counter_type):
    """Load the clients with one meter. Each gets an inspection after three years of bills."""
    bill_file, client_file = DATASETS["STEG"]
    clients = (
        pl.read_csv(client_file.find_path(directory))
        .sample(POPULATION_SIZE, seed=0, shuffle=True)
        .select(
            customer_no=pl.int_range(pl.len(), dtype=pl.Int32),
            customer_id="client_id",
            region=pl.col("region").cast(str),
            has_loss=pl.col("target") == 1,
        )
    )
    text = pl.col("invoice_date")
    # The file has the day and the month swapped wherever that gives a valid date.
    end = text.str.to_date("%Y-%d-%m", strict=False).fill_null(text.str.to_date("%Y-%m-%d"))
    bills = (
        pl.scan_parquet(bill_file.find_path(directory))
        .filter(counter_type=counter_type)
        .join(clients.lazy(), left_on="client_id", right_on="customer_id")
        .filter(pl.col("counter_number").n_unique().over("customer_no") == 1)
        .select(
            "customer_no",
            period_end=end,
            tariff=pl.col("tarif_type").cast(str),
            consumption=pl.sum_horizontal("^consommation_level_.$").cast(float),
            index_start=pl.col("old_index").cast(float),
            index_end=pl.col("new_index").cast(float),
        )
        .sort("customer_no", "period_end", "index_end", "consumption", "tariff", "index_start")
        .unique(["customer_no", "period_end"], keep="last", maintain_order=True)
        .collect()
    )
    spans = bills.group_by("customer_no", maintain_order=True).agg(
        pl.col("tariff").last(),
        first_day=pl.col("period_end").min().dt.offset_by("3y"),
        last_day=pl.col("period_end").max(),
    )
    day_count = (pl.col("last_day") - pl.col("first_day")).dt.total_days()
    offset = pl.duration(days=(day_count * np.random.default_rng(0).random(spans.height)).floor())
    spans = spans.with_columns(
        inspected_on=pl.when(day_count > 0).then(pl.col("first_day") + offset)
    )
    customers = clients.join(spans, "customer_no", maintain_order="left")
    return Population(customers, bills.drop("tariff"), (4, 18))


def iter_cases(population, settings, *, is_test):
    """Yield an `InjectedCase` per loss-free customer of the split who consumed in the period."""
    customers = population.customers
    history = ReadingHistory(population.readings.with_columns(import_id=pl.lit(1, pl.Int64)))
    versions = pl.concat(
        [CUSTOMER_VERSION_SCHEMA.to_frame(), customers["customer_no", "region", "tariff"]],
        how="diagonal",
    ).with_columns(import_id=pl.lit(1, pl.Int64), received_on=date(2000, 1, 1))
    get_aggregate = cache(lambda month: aggregate_peers(history, versions, month, date(2100, 1, 1)))
    is_selected = (split_by_hash(customers) == is_test) & ~customers["has_loss"]
    for row in customers.filter(is_selected).drop_nulls("inspected_on").iter_rows(named=True):
        inspected_on = row["inspected_on"]
        periods = build_periods(history, np.array([row["customer_no"]]), np.array([END_OF_TIME]))
        arguments = np.zeros(len(periods.row), bool), *get_history_range(inspected_on, settings)
        original = build_daily_history(periods, *arguments)
        aggregates = {month: get_aggregate(month) for month in list_aggregate_months(original)}
        peers = build_peer_curve(aggregates, original, row["region"], row["tariff"])

        rng = np.random.default_rng(row["customer_no"])
        kind = rng.choice(list(LOSS_KINDS), p=list(LOSS_KINDS.values()))
        fraction = 1.0 if kind == "bypass" else rng.uniform(*FRACTION_RANGE)
        ramp_days = rng.uniform(*RAMP_MONTH_RANGE) * DAYS_PER_MONTH if kind == "gradual" else 1
        age = timedelta(round(rng.uniform(*population.onset_month_range) * DAYS_PER_MONTH))
        loss = inspected_on - age, inspected_on, fraction, ramp_days
        bill_fractions = [
            compute_lost_fractions(np.arange(start, end + 1), *loss).mean()
            for start, end in zip(periods.start, periods.end, strict=True)
        ]
        injected_periods = periods._replace(energy=periods.energy * (1 - np.array(bill_fractions)))
        lost = original.energy * compute_lost_fractions(original.days.astype(int), *loss)
        is_within_cap = original.flag_days(add_months(inspected_on, -settings.max_months))
        if (lost_energy := np.nansum(lost[is_within_cap])) > 0:
            yield InjectedCase(
                Case(inspected_on, original, peers),
                Case(inspected_on, build_daily_history(injected_periods, *arguments), peers),
                str(kind),
                fraction,
                inspected_on - age,
                lost_energy,
            )


def compute_lost_fractions(days, onset, repaired_on, fraction, ramp_days):
    """Return the fraction of the consumption that is lost on each of the day numbers `days`."""
    onset_day, repair_day = np.array([onset, repaired_on], "datetime64[D]").astype(int)
    return fraction * np.clip((days - onset_day + 1) / ramp_days, 0, 1) * (days < repair_day)
