"""Simulated data for the months after `LAST_DAY`."""

from functools import cache

import polars as pl

from models.simulator.simulation import Simulation
from tests.app.harness import LAST_DAY, SIMULATION_OPTIONS


@cache
def simulate_later_months(count):
    """Return the electricity readings and inspections of the next `count` months."""
    simulation = Simulation(**SIMULATION_OPTIONS, last_day=LAST_DAY)
    for _ in range(SIMULATION_OPTIONS["months"]):
        simulation.advance_month()
    months = [simulation.advance_month() for _ in range(count)]
    return tuple(
        pl.concat(frames).filter(utility="electricity") for frames in zip(*months, strict=True)
    )


def is_nth_customer(n):
    """Return a predicate that selects every `n`th simulated customer."""
    return pl.col("customer_id").str.slice(1).cast(int) % n == 0


def scale_consumption(readings, factor, where=True):
    """Multiply `consumption` by `factor` in the rows that match `where`."""
    consumption = pl.col("consumption")
    return readings.with_columns(pl.when(where).then(consumption * factor).otherwise(consumption))
