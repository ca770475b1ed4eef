"""The simulation loop. It advances by months, so that a caller can choose whom to inspect."""

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl

from models.core.arrays import BoolArray, to_dates, to_month_start_days
from models.core.types import LOSS_TYPES, Utility
from models.simulator import inspectors
from models.simulator.meters import METER_TYPES, NO_LOSS, Meters
from models.simulator.population import draw_population
from models.simulator.premises import Premises
from models.simulator.substations import Substations

# Months simulated before the first output, so that some losses predate every reading.
WARMUP_MONTHS = 36
GAS_CUSTOMER_FRACTION = 0.35


class SimulatedMonth(NamedTuple):
    """One month's records, with the columns of the corresponding import files."""

    readings: pl.DataFrame
    inspections: pl.DataFrame


class Simulation:
    """A simulated utility. After `months` calls of `advance_month`, it reaches `last_day`."""

    def __init__(self, *, customers: int, months: int, seed: int, last_day: date) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._month = 12 * (last_day.year - 1970) + last_day.month - months - WARMUP_MONTHS
        first_day = self._get_month_bounds()[0]
        self.population = draw_population(rng, customers)
        self.premises = Premises(rng, self.population, first_day)
        self.meters: dict[Utility, Meters] = {
            "electricity": Meters(rng, self.population, np.ones(customers, bool), first_day),
            "gas": Meters(
                rng, self.population, rng.random(customers) < GAS_CUSTOMER_FRACTION, first_day
            ),
        }
        self._substations = Substations(
            seed, self.population.transformer, self.population.baseline_kwh
        )
        self._customer_ids = self.population.records["customer_id"]
        for _ in range(WARMUP_MONTHS):
            self.advance_month()

    def advance_month(
        self, inspection_masks: Mapping[Utility, BoolArray] | None = None
    ) -> SimulatedMonth:
        """Simulate the next month, and return its readings and inspections.

        `inspection_masks` has, by utility, a mask of shape (customers,) that replaces the default
        selection of customers to inspect.
        """
        first_day, last_day = self._get_month_bounds()
        self.premises.advance_month(self._month, first_day)
        demand_kwh = {
            "electricity": self.premises.draw_electricity_kwh(),
            "gas": self.premises.draw_gas_kwh(),
        }
        readings = []
        inspections = []
        for utility, meters in self.meters.items():
            meters.advance_month(self.premises, first_day)
            is_inspected = (
                inspectors.select_customers(
                    self._rng, meters, self.population.inspection_weight, self._month
                )
                if inspection_masks is None
                else inspection_masks.get(utility, np.zeros(len(self._customer_ids), bool))
            )
            days = self._rng.integers(first_day, last_day + 1, len(is_inspected))
            outcomes = inspectors.inspect_customers(
                self._rng, meters, self.premises, is_inspected, days
            )
            inspections.append(self._build_key_columns(utility, is_inspected).hstack(outcomes))
            month = meters.read_month(
                demand_kwh[utility], self.population.baseline_kwh, self.premises, self._month
            )
            utility_readings = self._build_key_columns(utility, month.is_read).with_columns(
                meter_id=pl.format(
                    "{}{}",
                    pl.lit(utility[0].upper()),
                    pl.Series(meters.serial_number[month.is_read]),
                ),
                period_start=pl.lit(first_day).cast(pl.Date),
                period_end=pl.lit(last_day).cast(pl.Date),
                consumption=month.billed_kwh[month.is_read],
                estimated=month.is_estimated[month.is_read],
            )
            readings.append(utility_readings)
        self._month += 1
        return SimulatedMonth(pl.concat(readings), pl.concat(inspections))

    def read_supplies(self) -> pl.DataFrame:
        """Return the electricity measured at each transformer in the last simulated month.

        The columns are `transformer_id`, `period_start`, `period_end` and `supplied`.
        """
        first_day, last_day = self._get_month_bounds(lag=1)
        supplied_kwh, is_read = self._substations.read_month(
            self.meters["electricity"].consumed_kwh, first_day
        )
        transformers = self.population.records.select("transformer_id").unique(maintain_order=True)
        return transformers.with_columns(
            period_start=pl.lit(first_day).cast(pl.Date),
            period_end=pl.lit(last_day).cast(pl.Date),
            supplied=supplied_kwh,
        ).filter(is_read)

    def build_customer_records(self) -> pl.DataFrame:
        """Build the current customer records, without history, with the electricity meter."""
        meters = self.meters["electricity"]
        return self.population.records.with_columns(
            contract_status=pl.Series(["ended", "active"])[self.premises.has_contract.astype(int)],
            contract_start=to_dates(self.premises.contract_start),
            contract_end=to_dates(self.premises.contract_end),
            meter_type=pl.Series(METER_TYPES).gather(meters.meter_type),
            meter_installed_on=to_dates(meters.installed_on),
        )

    def build_ground_truth(self) -> pl.DataFrame:
        """Build the true current state, with one row per customer and supplied utility.

        The columns are `customer_id`, `utility`, `has_loss`, `ntl_type`, `began_on`,
        `lost_last_month`, `lost_last_year` and `look_alike` (a legitimate cause of low
        consumption).
        """
        return pl.concat(
            self._build_utility_truth(utility, meters) for utility, meters in self.meters.items()
        )

    def _build_utility_truth(self, utility: Utility, meters: Meters) -> pl.DataFrame:
        premises = self.premises
        has_solar = (premises.solar_fraction > 0) & (utility == "electricity")
        has_moved = premises.moved_on > self._get_month_bounds()[0] - 365
        look_alike_indices = np.select(
            [premises.is_vacant, has_solar, has_moved], [1, 2, 3], default=0
        )
        truth = pl.DataFrame(
            {
                "has_loss": meters.loss_type != NO_LOSS,
                "ntl_type": pl.Series([None, *LOSS_TYPES]).gather(meters.loss_type + 1),
                "began_on": to_dates(meters.loss_start_day),
                "lost_last_month": meters.lost_kwh[(self._month - 1) % 12].astype(float).round(1),
                "lost_last_year": meters.lost_kwh.sum(axis=0).astype(float).round(1),
                "look_alike": pl.Series([None, "vacant", "solar", "moved"]).gather(
                    look_alike_indices
                ),
            }
        )
        return self._build_key_columns(utility, meters.is_supplied).hstack(
            truth.filter(meters.is_supplied)
        )

    def _build_key_columns(self, utility: Utility, mask: BoolArray) -> pl.DataFrame:
        return self._customer_ids.filter(mask).to_frame().with_columns(utility=pl.lit(utility))

    def _get_month_bounds(self, lag: int = 0) -> tuple[int, int]:
        """Return the first and last day number of the month `lag` months before the next one."""
        first_day, next_first_day = to_month_start_days(
            np.array([self._month, self._month + 1]) - lag
        )
        return int(first_day), int(next_first_day) - 1
