"""Legitimate changes in simulated consumption: seasons, moves, vacancies and solar panels."""

import numpy as np

from models.core.arrays import BoolArray, FloatArray, IntArray
from models.core.types import NO_DAY
from models.simulator.population import REGIONS, Population

# Monthly probabilities.
MOVE_PROBABILITY = 0.009
VACANCY_PROBABILITY = 0.004
REOCCUPATION_PROBABILITY = 0.08
VACANT_CONTRACT_END_PROBABILITY = 0.05
SOLAR_INSTALLATION_PROBABILITY = 0.0016
HOLIDAY_PROBABILITY = 0.03


class Premises:
    """The occupancy, contract and demand of each customer. Arrays have shape (customers,)."""

    def __init__(self, rng: np.random.Generator, population: Population, first_day: int) -> None:
        size = len(population.region)
        self._rng = rng
        self._population = population
        self.household_factor = np.ones(size)
        self.is_vacant = np.zeros(size, bool)
        self.solar_fraction = np.zeros(size)
        self.moved_on = np.full(size, NO_DAY)
        contract_age_days = rng.exponential(9 * 365, size).clip(0, 40 * 365)
        self.contract_start: IntArray = first_day - contract_age_days.astype(int)
        self.contract_end = np.full(size, NO_DAY)
        self._standby_fraction = np.where(rng.random(size) < 0.4, 0.0, rng.uniform(0.02, 0.4, size))
        self._log_drift = np.zeros(size)
        self._demand_factor = self._heating_load = self._cooling_load = np.ones(size)
        self._solar_yield = 1.0

    @property
    def has_contract(self) -> BoolArray:
        """Whether each customer's contract is active."""
        return np.asarray(self.contract_end == NO_DAY)

    def advance_month(self, month: int, first_day: int) -> None:
        """Draw the events and the weather of the month number `month`, starting on `first_day`."""
        rng = self._rng
        size = len(self.is_vacant)
        is_reoccupied = self.is_vacant & self._draw_events(REOCCUPATION_PROBABILITY)
        is_moving = (~self.is_vacant & self._draw_events(MOVE_PROBABILITY)) | (
            is_reoccupied & self._draw_events(0.5)
        )
        self.is_vacant = (self.is_vacant & ~is_reoccupied) | self._draw_events(VACANCY_PROBABILITY)
        self.household_factor[is_moving] = rng.lognormal(-0.05, 0.45, is_moving.sum())
        self.moved_on[is_moving] = first_day
        # Many new occupants keep the old contract, so the utility has no record of the move.
        starts_contract = (is_moving & self._draw_events(0.5)) | (
            is_reoccupied & ~self.has_contract
        )
        self.contract_start[starts_contract] = first_day
        self.contract_end[starts_contract] = NO_DAY
        ends_contract = (
            self.is_vacant & self.has_contract & self._draw_events(VACANT_CONTRACT_END_PROBABILITY)
        )
        self.contract_end[ends_contract] = first_day - 1
        installs_solar = (self.solar_fraction == 0) & self._draw_events(
            SOLAR_INSTALLATION_PROBABILITY
        )
        self.solar_fraction[installs_solar] = rng.uniform(0.25, 0.6, installs_solar.sum())

        # An AR(1) process on the log scale.
        self._log_drift = 0.93 * self._log_drift + rng.normal(0, 0.09, size)
        holiday_factor = np.where(
            self._draw_events(HOLIDAY_PROBABILITY), rng.uniform(0.3, 0.8, size), 1.0
        )
        occupied_factor = self.household_factor * np.exp(self._log_drift) * holiday_factor
        self._demand_factor = np.where(
            self.is_vacant, self._standby_fraction * self.has_contract, occupied_factor
        )
        coldness = np.cos(2 * np.pi * (month % 12) / 12)
        weather_factor = rng.lognormal(0, 0.25, REGIONS.height)[self._population.region]
        self._heating_load = max(coldness, 0) * weather_factor
        self._cooling_load = max(-coldness, 0) * weather_factor
        self._solar_yield = 1 - 0.45 * coldness

    def draw_electricity_kwh(self) -> FloatArray:
        """Draw each customer's demand for grid electricity in the current month."""
        population = self._population
        seasonal_factor = 1 + 2 * (
            population.heating * self._heating_load + population.cooling * self._cooling_load
        )
        grid_fraction = 1 - self.solar_fraction * self._solar_yield
        return np.asarray(
            population.baseline_kwh
            * self._demand_factor
            * seasonal_factor
            * grid_fraction
            * self._draw_noise(0.16)
        )

    def draw_gas_kwh(self) -> FloatArray:
        """Draw each customer's demand for gas in the current month."""
        population = self._population
        seasonal_factor = 0.6 + (2 + 10 * population.heating) * self._heating_load
        return np.asarray(
            1.4
            * population.baseline_kwh
            * self._demand_factor
            * seasonal_factor
            * self._draw_noise(0.25)
        )

    def _draw_noise(self, sigma: float) -> FloatArray:
        """Draw log-normal factors with a mean of 1."""
        return self._rng.lognormal(-(sigma**2) / 2, sigma, len(self.is_vacant))

    def _draw_events(self, probability: float) -> BoolArray:
        return self._rng.random(len(self.is_vacant)) < probability
