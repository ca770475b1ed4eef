"""The simulated meters of one utility: the start and end of losses, and monthly readings."""

from typing import NamedTuple

import numpy as np

from models.core.arrays import BoolArray, FloatArray, IntArray
from models.core.types import NO_DAY
from models.simulator.population import Population
from models.simulator.premises import Premises

# Indices into `LOSS_TYPES`.
NO_LOSS = -1
TAMPERING = 0
BYPASS = 1
METER_FAULT = 2

METER_TYPES = ("mechanical", "electronic", "smart")
SMART_METER = METER_TYPES.index("smart")

# Monthly probabilities, for an average customer.
TAMPER_PROBABILITY = 0.0007
BYPASS_PROBABILITY = 0.0004
FAILURE_PROBABILITY = 0.00042
ILLEGAL_RECONNECTION_PROBABILITY = 0.006
THEFT_END_PROBABILITY = 0.012
REPLACEMENT_PROBABILITY = 0.003
MISSED_READING_PROBABILITY = 0.012
# By meter type.
TAMPER_FACTORS = np.array([1.7, 1.0, 0.35])
ESTIMATE_PROBABILITIES = np.array([0.07, 0.05, 0.01])


class MeterReadings(NamedTuple):
    """One month's readings. Each array has shape (customers,)."""

    billed_kwh: FloatArray
    is_estimated: BoolArray
    is_read: BoolArray


class Meters:
    """The state of one utility's meters. Arrays have shape (customers,) unless noted."""

    def __init__(
        self,
        rng: np.random.Generator,
        population: Population,
        is_supplied: BoolArray,
        first_day: int,
    ) -> None:
        size = len(is_supplied)
        self._rng = rng
        self._risk = population.risk.copy()
        self.is_supplied = is_supplied
        age_years = rng.gamma(2.2, 5.0, size).clip(0, 45)
        self.installed_on: IntArray = first_day - (age_years * 365).astype(int)
        self.meter_type = np.digitize(-age_years * rng.lognormal(0, 0.25, size), [-14, -6])
        self.serial_number = np.ones(size, np.int32)
        self.loss_type = np.full(size, NO_LOSS)
        self.loss_start_day = np.full(size, NO_DAY)
        # Shape (12, customers), by month of the year. `lost_kwh` covers only the current loss.
        self.lost_kwh = np.zeros((12, size), np.float32)
        self.billed_kwh = np.zeros((12, size), np.float32)
        # The true consumption in the last month read, whether metered or not.
        self.consumed_kwh: FloatArray = np.zeros(size)
        # Each month, the unmetered fraction closes `_ramp_rate` of its gap to the final fraction.
        self._unmetered_fraction = np.zeros(size)
        self._final_unmetered_fraction = np.zeros(size)
        self._ramp_rate = np.ones(size)
        self._is_unreadable = np.zeros(size, bool)
        self._estimate_kwh = np.zeros(size)
        self._access_difficulty = rng.lognormal(-0.5, 1.0, size)

    def advance_month(self, premises: Premises, first_day: int) -> None:
        """Replace old meters, and end and start losses, for the month starting on `first_day`."""
        age_years = (first_day - self.installed_on) / 365
        is_replaced = self._draw_events(REPLACEMENT_PROBABILITY * age_years / 10)
        self._replace_meters(is_replaced, first_day)
        is_theft = (self.loss_type == TAMPERING) | (self.loss_type == BYPASS)
        theft_ends = is_theft & self._draw_events(THEFT_END_PROBABILITY)
        self._end_losses((is_replaced & (self.loss_type != BYPASS)) | theft_ends)

        # Some losses start when an occupant moves in, and so never appear as a drop.
        move_factor = np.where(premises.moved_on == first_day, 12, 1)
        theft_risk = self._risk * ~premises.is_vacant * move_factor
        tamper_probability = TAMPER_PROBABILITY * theft_risk * TAMPER_FACTORS[self.meter_type]
        reconnection = ILLEGAL_RECONNECTION_PROBABILITY * self._risk * ~premises.has_contract
        bypass_probability = BYPASS_PROBABILITY * theft_risk + reconnection
        wear = 0.25 + 0.55 * (age_years / 12) ** 2
        is_tampered = self._start_losses(TAMPERING, tamper_probability, first_day)
        is_bypassed = self._start_losses(BYPASS, bypass_probability, first_day)
        has_failed = self._start_losses(METER_FAULT, FAILURE_PROBABILITY * wear, first_day)

        self._draw_severity(is_tampered, fraction_range=(0.1, 0.55), rate_range=(0.25, 1.0))
        self._draw_severity(is_bypassed, fraction_range=(0.25, 1.15), rate_range=(1.0, 1.0))
        self._draw_severity(has_failed, fraction_range=(0.1, 0.8), rate_range=(0.04, 0.2))
        has_stopped = has_failed & self._draw_events(0.2)
        self._draw_severity(has_stopped, fraction_range=(1.0, 1.0), rate_range=(1.0, 1.0))
        self._is_unreadable |= has_failed & self._draw_events(0.1)
        gap = self._final_unmetered_fraction - self._unmetered_fraction
        self._unmetered_fraction += self._ramp_rate * gap

    def read_month(
        self, demand_kwh: FloatArray, baseline_kwh: FloatArray, premises: Premises, month: int
    ) -> MeterReadings:
        """Meter `demand_kwh` for the month number `month`, and record the billed and lost energy.

        An illegally reconnected supply consumes `baseline_kwh` instead, all of it unmetered.
        """
        has_bypass = self.loss_type == BYPASS
        is_reconnected = has_bypass & ~premises.has_contract
        self.consumed_kwh = np.where(is_reconnected, baseline_kwh, demand_kwh) * self.is_supplied
        # A bypass is switched on and off, and its owner keeps the meter reader out.
        duty_factor = np.where(has_bypass, self._rng.uniform(0.75, 1.15, len(demand_kwh)), 1.0)
        unmetered = np.where(is_reconnected, 1.0, self._unmetered_fraction * duty_factor).clip(0, 1)
        metered_kwh = self.consumed_kwh * (1 - unmetered)

        difficulty = self._access_difficulty * np.where(has_bypass | premises.is_vacant, 2.5, 1.0)
        is_estimated = self._draw_events(ESTIMATE_PROBABILITIES[self.meter_type] * difficulty)
        is_estimated |= self._is_unreadable
        moving_average = 0.7 * self._estimate_kwh + 0.3 * metered_kwh
        self._estimate_kwh = np.where(is_estimated, self._estimate_kwh, moving_average)
        bills_estimate = is_estimated & premises.has_contract
        billed_kwh = np.where(bills_estimate, self._estimate_kwh, metered_kwh).round()
        self.lost_kwh[month % 12] = self.consumed_kwh * unmetered
        self.billed_kwh[month % 12] = billed_kwh

        is_due = self.is_supplied & (premises.has_contract | (self.meter_type == SMART_METER))
        is_missed = self._draw_events(MISSED_READING_PROBABILITY * difficulty)
        return MeterReadings(billed_kwh, is_estimated, is_due & ~is_missed)

    def repair_losses(self, is_detected: BoolArray, days: IntArray) -> None:
        """End the detected losses on `days`. A customer caught stealing has a higher risk after."""
        self._risk[is_detected & (self.loss_type != METER_FAULT)] *= 3
        self._replace_meters(is_detected & (self.loss_type != BYPASS), days)
        self._end_losses(is_detected)

    def _replace_meters(self, mask: BoolArray, day: IntArray | int) -> None:
        self.installed_on = np.where(mask, day, self.installed_on)
        self.meter_type[mask] = SMART_METER
        self.serial_number += mask

    def _end_losses(self, mask: BoolArray) -> None:
        self.loss_type[mask] = NO_LOSS
        self.loss_start_day[mask] = NO_DAY
        self.lost_kwh[:, mask] = 0
        self._is_unreadable[mask] = False
        self._unmetered_fraction[mask] = 0
        self._final_unmetered_fraction[mask] = 0

    def _start_losses(self, loss_type: int, probability: FloatArray, day: int) -> BoolArray:
        """Start losses among the customers without one, and return a mask of the new ones."""
        is_eligible = self.is_supplied & (self.loss_type == NO_LOSS)
        mask: BoolArray = is_eligible & self._draw_events(probability)
        self.loss_type[mask] = loss_type
        self.loss_start_day[mask] = day
        return mask

    def _draw_severity(
        self, mask: BoolArray, fraction_range: tuple[float, float], rate_range: tuple[float, float]
    ) -> None:
        self._final_unmetered_fraction[mask] = self._rng.uniform(*fraction_range, mask.sum())
        self._ramp_rate[mask] = self._rng.uniform(*rate_range, mask.sum())

    def _draw_events(self, probability: FloatArray | float) -> BoolArray:
        return self._rng.random(len(self.is_supplied)) < probability
