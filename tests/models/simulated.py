"""A simulated utility's records, in their stored form."""

import polars as pl

from models.features.custom_columns import CustomColumn
from models.simulator.simulation import Simulation
from tests.models.examples import Dataset, offset_to_date

CUSTOM_COLUMNS = [
    CustomColumn("customers", "median_income", "number"),
    CustomColumn("customers", "climate_class", "category"),
]


def run_simulation(*, customers, months, seed):
    """Return the finished simulation, all its readings and all its inspections."""
    simulation = Simulation(
        customers=customers, months=months, seed=seed, last_day=offset_to_date(-1)
    )
    readings, inspections = zip(*(simulation.advance_month() for _ in range(months)), strict=True)
    return simulation, pl.concat(readings), pl.concat(inspections)


def simulate_dataset(*, customers, months, seed):
    """Return the `Dataset` of a simulation that ends on the day before `AS_OF`."""
    simulation, readings, inspections = run_simulation(
        customers=customers, months=months, seed=seed
    )
    customer_no = pl.col("customer_id").str.slice(1).cast(pl.Int32).alias("customer_no")
    versions = simulation.build_customer_records().with_columns(
        customer_no,
        *(
            pl.col(column.name).cast(pl.String).alias(column.stored_name)
            for column in CUSTOM_COLUMNS
        ),
        utility=pl.lit(None, pl.String),
        valid_from=pl.lit(None, pl.Date),
        received_on=offset_to_date(3),
        import_id=1,
    )
    readings = readings.with_columns(customer_no, import_id=1)
    return Dataset(
        versions,
        readings.filter(utility="electricity"),
        readings.filter(utility="gas"),
        inspections.with_columns(customer_no),
    )
