"""Peak memory of importing simulated readings from CSV files of two sizes.

usage: python benchmarks/import_memory.py [GIGABYTES ...]      (by default 0.5 and 5)
"""

import sys

import polars as pl
from interfaces import measure_resources, open_command_line, print_table

MONTH_COUNT = 36
BYTES_PER_CUSTOMER = 2900


def measure_import(gigabytes):
    """Import a CSV file of about this size, and return its time and peak memory."""
    with open_command_line() as meterhound:
        directory = meterhound.directory
        customers = int(gigabytes * 1e9 / BYTES_PER_CUSTOMER)
        meterhound.run_command("simulate", customers=customers, months=MONTH_COUNT, out=directory)
        pl.scan_parquet(directory / "readings.parquet").sink_csv(path := directory / "readings.csv")
        with measure_resources() as usage:
            readings = meterhound.import_file("readings", path)["accepted"]
        return {"file_gb": path.stat().st_size / 1e9, "readings": readings, **usage}


if __name__ == "__main__":
    print_table(measure_import(float(size)) for size in sys.argv[1:] or (0.5, 5))
