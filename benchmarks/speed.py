"""Meterhound's speed, against `energizados`, a baseline pipeline and bare model inference.

Meterhound is timed through its command line, with default models and no stored scores. That
includes starting and stopping its embedded Postgres. Rows marked HTTP are on a warm server.
"""

import argparse
import sys
import tempfile
import time
import traceback
from pathlib import Path

import speed_dask
import speed_derived
import speed_http
import speed_imports
import speed_models
import speed_scoring
import speed_writes
from speed_setup import Workspace
from speed_table import TABLE_HEADER, ResultRow

# In the order in which they run: an early part's timed work is a later part's set-up.
PARTS = {
    "help": speed_http.measure_help,
    "training": speed_models.measure_training,
    "tiled": speed_scoring.measure_tiled_scoring,
    "customers": speed_writes.measure_customer_imports,
    "import": speed_imports.measure_first_import,
    "append": speed_imports.measure_monthly_append,
    "writes": speed_writes.measure_single_writes,
    "reasons": speed_models.measure_reasons,
    "campaign": speed_scoring.measure_campaign,
    "again": speed_http.measure_repeated_campaign,
    "corrected": speed_http.measure_campaign_after_corrections,
    "one": speed_http.measure_single_score,
    "health": speed_derived.measure_health_report,
    "others": speed_http.measure_other_operations,
    "outcomes": speed_http.measure_outcome_posting,
    "daily": speed_imports.measure_daily_append,
    "daily-scores": speed_derived.measure_daily_scoring,
    "fragments": speed_scoring.measure_fragmented_scoring,
    "visits": speed_models.measure_large_training,
    "dask": speed_dask.measure_cluster_scoring,
    "ten-million": speed_scoring.measure_ten_million,
}
OPTIONAL_PARTS = ("others", "daily", "daily-scores", "fragments", "visits", "dask", "ten-million")


def parse_arguments():
    """Parse the command-line arguments."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="see docs/explanation/results.md")
    parser.add_argument("--scale", type=float, default=1.0, help="targets apply only at 1")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=PARTS,
        metavar="PART",
        default=[name for name in PARTS if name not in OPTIONAL_PARTS],
        help=f"of {', '.join(PARTS)}; by default all but {', '.join(OPTIONAL_PARTS)}",
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep and reuse the set-up here")
    arguments = parser.parse_args()
    if arguments.scale <= 0:
        parser.error("--scale must be above 0")
    return arguments


def main():
    """Run the selected parts, print the table, and return the exit status."""
    arguments = parse_arguments()
    lines = []
    failed = False

    def report_row(row):
        lines.append(row.to_markdown(check_target=arguments.scale == 1))
        print(lines[-1], file=sys.stderr, flush=True)

    with tempfile.TemporaryDirectory(prefix="meterhound-speed-") as temporary_directory:
        workspace = Workspace(
            arguments.directory,
            (arguments.keep or Path(temporary_directory)).resolve(),
            arguments.scale,
        )
        for name in (name for name in PARTS if name in arguments.only):
            start = time.perf_counter()
            try:
                for row in PARTS[name](workspace):
                    report_row(row)
            except Exception, SystemExit:
                traceback.print_exc()
                report_row(ResultRow(name, "failed to run", met=False))
                failed = True
            print(f"{name}: {time.perf_counter() - start:.0f} s with set-up", file=sys.stderr)
    print(TABLE_HEADER, *lines, sep="\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
