"""The error of back-bills, on losses that are injected into real consumption.

See docs/explanation/back-bills.md.
"""

import argparse
from itertools import islice
from pathlib import Path

import polars as pl
from back_bill_cases import iter_cases, load_energizados, load_steg
from interfaces import print_table

from models.back_billing.calculation import calculate_back_bill
from models.back_billing.schemas import BackBillSettings

SETTINGS = BackBillSettings()
TOLERANCE = 0.25
LOADERS = {
    "Energizados": load_energizados,
    "STEG electricity": lambda directory: load_steg(directory, "ELEC"),
    "STEG gas": lambda directory: load_steg(directory, "GAZ"),
}


def measure_cases(cases):
    """Return a row per case, source of the onset and method. `error` is null without a result."""
    rows = []
    for case in cases:
        has_false_onset = bool(calculate_back_bill(case.original, SETTINGS).onset.started_on)
        size = "under half" if case.fraction < 0.5 else "half or more"
        for source, stated_onset in (("detected", None), ("stated", case.onset)):
            calculation = calculate_back_bill(case.injected, SETTINGS, stated_onset=stated_onset)
            totals = {row.method: row.unbilled_energy for row in calculation.estimates}
            pair = totals["own_level"], totals["after_repair"]
            totals["lower of own_level, after_repair"] = None if None in pair else min(pair)
            rows += [
                {
                    "onset": source,
                    "method": method,
                    "loss": f"{case.kind}, {size}",
                    "has_onset": bool(calculation.onset.started_on),
                    "has_false_onset": has_false_onset,
                    "energy": energy,
                    "truth": case.lost_energy,
                }
                for method, energy in totals.items()
            ]
    frame = pl.DataFrame(rows, infer_schema_length=None)
    return frame.with_columns(error=pl.col("energy") / pl.col("truth") - 1)


def summarize_errors(rows, *keys):
    """Group by `keys`. In the figures of all cases, one with no back-bill has an error of -100%."""
    error = pl.col("error")
    return (
        rows.group_by(keys, maintain_order=True)
        .agg(
            cases=pl.len(),
            no_onset=1 - pl.col("has_onset").mean(),
            no_result=error.is_null().mean(),
            all_absolute=error.fill_null(-1).abs().median(),
            all_signed=error.fill_null(-1).median(),
            billed_absolute=error.abs().median(),
            billed_signed=error.median(),
            billed_over_25=(error > TOLERANCE).mean(),
            total_ratio=pl.col("energy").sum() / pl.col("truth").sum(),
        )
        .filter(pl.col("no_result") < 1)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("names", nargs="*", choices=LOADERS, help="by default, all data sets")
    parser.add_argument("--cases", type=int, default=1000, help="per data set")
    parser.add_argument("--tuning", action="store_true", help="use the customers for tuning")
    arguments = parser.parse_args()
    for name in arguments.names or LOADERS:
        population = LOADERS[name](arguments.directory)
        cases = iter_cases(population, SETTINGS, is_test=not arguments.tuning)
        rows = measure_cases(islice(cases, arguments.cases))
        print(f"\n{name}: an onset in {rows['has_false_onset'].mean():.1%} of unchanged histories")
        print_table(summarize_errors(rows, "onset", "method").iter_rows(named=True))
        default_rows = rows.filter(onset="detected", method=SETTINGS.method)
        print_table(summarize_errors(default_rows, "loss").sort("loss").iter_rows(named=True))
