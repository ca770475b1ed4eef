"""Measure the follow-up verdicts on STEG's real bills, with injected losses.

    python benchmarks/follow_up.py DATA_DIRECTORY [--tuning]

Each customer without a fraud label gets a loss, and an inspection on a random day. The loss then
ends, continues, or ends and returns. The thresholds were chosen on the `--tuning` customers.
"""

import argparse
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from public_sets import split_by_hash

from models.core.arrays import to_day_numbers
from models.core.schemas import CUSTOMER_VERSION_SCHEMA, READING_SCHEMA
from models.features.peers import aggregate_peers
from models.follow_up.series import PeerLevels, build_series
from models.follow_up.verdicts import LEAD_VERDICTS, compare_series, compute_levels
from models.point_in_time.reading_history import ReadingHistory

FIRST_DAY, LAST_DAY = date(2012, 1, 1), date(2016, 12, 31)
END_DAY = date(2019, 12, 31)
MAX_CUSTOMER_COUNT = 20_000
# The ranges of the fraction of the consumption that the meter misses.
LOSS_RANGES = [(0.2, 0.4), (0.4, 0.7), (0.7, 1.0)]
# The scenario, and the months from the inspection to the verdict.
RUNS = [("repaired", 12), ("repaired", 24), ("not repaired", 12), ("not repaired", 24)]
RUNS += [("relapsed", 24)]
DAYS_PER_MONTH = 30.44


def load_bills(directory, *, tuning):
    """Return the customers (`CUSTOMER_VERSION_SCHEMA`) and their electricity bills."""
    clients = pl.read_csv(directory / "steg/client_train.csv").filter(target=0)
    is_test = split_by_hash(clients.rename({"client_id": "customer_id"}))
    clients = clients.filter(is_test != tuning).head(MAX_CUSTOMER_COUNT)
    clients = clients.with_row_index("customer_no")
    day = pl.col("invoice_date").str.to_date()
    # The file has day and month swapped wherever the day is 12 or less.
    swapped = pl.col("invoice_date").str.to_date("%Y-%d-%m", strict=False)
    bills = (
        pl.scan_parquet(directory / "steg/invoice_train.parquet")
        .filter(pl.col("months_number").is_between(1, 24), counter_type="ELEC")
        .join(clients.lazy().select("client_id", "customer_no"), "client_id")
        .unique()
        .select(
            "customer_no",
            "months_number",
            period_end=pl.coalesce(swapped, day),
            meter_id=pl.col("counter_number"),
            consumption=pl.sum_horizontal("^consommation_level_.$"),
        )
        .group_by("customer_no", "meter_id", "period_end")
        .agg(pl.sum("consumption"), pl.max("months_number"))
        .with_columns(
            period_start=pl.col("period_end").dt.offset_by(pl.format("-{}mo1d", "months_number"))
            + pl.duration(days=2),
            import_id=1,
        )
        .sort("customer_no", "period_end", "meter_id")
        .collect()
    )
    customers = clients.select("customer_no", "region", tariff="client_catg", import_id=1)
    return conform(customers, CUSTOMER_VERSION_SCHEMA), conform(bills, READING_SCHEMA)


def conform(rows, schema):
    """Return `rows` with exactly the columns of `schema`."""
    return rows.select(
        (pl.col(name) if name in rows.columns else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in schema.items()
    )


def draw_cases(customers, bills):
    """Return a case per customer who consumed in the year before it, with days as numbers."""
    random, count = np.random.default_rng(0), customers.height
    days = random.integers(*to_day_numbers(pl.Series([FIRST_DAY, LAST_DAY])), count)
    cases = customers.select("customer_no", "region", "tariff").with_columns(
        day=days,
        onset=days - random.uniform(6, 24, count) * DAYS_PER_MONTH,
        relapse=days + random.uniform(8, 14, count) * DAYS_PER_MONTH,
        quantile=random.random(count),
    )
    age = pl.col("day") - pl.col("period_end").cast(pl.Int32)
    active = bills.join(cases, "customer_no").filter(
        age.is_between(0, 365), pl.col("consumption") > 0
    )
    return cases.join(active, "customer_no", "semi", maintain_order="left")


def inject_losses(bills, cases, scenario, loss_range, month_count):
    """Return the bills up to `month_count` months after each inspection, less the lost energy."""
    start, stop = pl.col("period_start").cast(pl.Int32), pl.col("period_end").cast(pl.Int32) + 1

    def compute_overlap(first, last):
        days = pl.min_horizontal(stop, last) - pl.max_horizontal(start, first)
        return days.clip(0) / (stop - start)

    overlap = compute_overlap("onset", stop if scenario == "not repaired" else "day")
    if scenario == "relapsed":
        overlap += compute_overlap("relapse", stop)
    fraction = loss_range[0] + pl.col("quantile") * (loss_range[1] - loss_range[0])
    return (
        bills.join(cases, "customer_no", maintain_order="left")
        .filter(stop <= pl.col("day") + month_count * DAYS_PER_MONTH)
        .with_columns(pl.col("consumption") * (1 - fraction * overlap))
        .select(list(READING_SCHEMA))
    )


def iter_series(directory, *, tuning):
    """Yield each run's label, and its series before and after the inspection."""
    customers, bills = load_bills(directory, tuning=tuning)
    cases = draw_cases(customers, bills)
    true_history = ReadingHistory(bills)
    peer_levels = PeerLevels(
        FIRST_DAY,
        END_DAY,
        lambda months: [aggregate_peers(true_history, customers, day, END_DAY) for day in months],
    )
    customer_nos, days = cases["customer_no"].to_numpy(), cases["day"].to_numpy()
    for scenario, month_count in RUNS:
        for loss_range in LOSS_RANGES:
            history = ReadingHistory(inject_losses(bills, cases, scenario, loss_range, month_count))
            series = build_series(history, customer_nos, days, days, cases, peer_levels)
            yield (scenario, month_count, loss_range), series


def main():
    """Print a Markdown table of the verdicts' shares."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--tuning", action="store_true")
    arguments = parser.parse_args()
    names = ["rose", "unclear", "did_not_rise", "fell_again"]
    headers = ["scenario", "months", "loss", "cases", "decided", *names, "listed", "zero use"]
    print(f"| {' | '.join(headers)} |")
    print("|---" * len(headers) + "|")
    for label, series in iter_series(arguments.directory, tuning=arguments.tuning):
        scenario, month_count, (low, high) = label
        verdicts, _, _, latest = compare_series(*series)
        has_verdict = np.isin(verdicts, names)
        decided = verdicts[has_verdict]
        shares = [np.isin(decided, group).mean() for group in (*names, LEAD_VERDICTS)]
        shares.append((compute_levels(series[1], latest)[has_verdict] == 0).mean())
        print(
            f"| {scenario} | {month_count} | {low:.0%} to {high:.0%} | {len(verdicts):,} | "
            f"{len(decided):,} | {' | '.join(f'{share:.1%}' for share in shares)} |"
        )


if __name__ == "__main__":
    main()
