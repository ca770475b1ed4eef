"""The simulated meters at the transformers."""

import numpy as np

from models.core.arrays import BoolArray, FloatArray, IntArray

# The low-voltage network's loss, as a fraction of its load. The utility does not know its values.
MEDIAN_TECHNICAL_LOSS = 0.04
TECHNICAL_LOSS_SIGMA = 0.35
# Legitimate load that is billed to no customer, such as street lighting.
MAX_UNMETERED_FRACTION = 0.02
# The systematic error of a class 1 meter with its current transformers.
GAIN_ERROR = 0.01
# The random error, mostly from reading the transformer and its customers at different times.
MONTHLY_ERROR = 0.015
MISSED_READING_PROBABILITY = 0.02


class Substations:
    """The transformers' meters. They use separate generators, and so affect no other draws."""

    def __init__(self, seed: int, transformer: IntArray, baseline_kwh: FloatArray) -> None:
        self._seed = seed
        self._transformer = transformer
        self._baseline_kwh = np.bincount(transformer, baseline_kwh)
        rng = np.random.default_rng([seed, 1])
        size = len(self._baseline_kwh)
        self._loss_fraction = MEDIAN_TECHNICAL_LOSS * rng.lognormal(0, TECHNICAL_LOSS_SIGMA, size)
        self._unmetered_kwh = self._baseline_kwh * rng.uniform(0, MAX_UNMETERED_FRACTION, size)
        self._gain = rng.normal(1, GAIN_ERROR, size)

    def read_month(self, consumed_kwh: FloatArray, first_day: int) -> tuple[FloatArray, BoolArray]:
        """Return each transformer's supply in the month of `first_day`, and whether it was read.

        `consumed_kwh` has shape (customers,), and both results (transformers,).
        """
        rng = np.random.default_rng([self._seed, 2, first_day % 2**32])
        size = len(self._gain)
        load_kwh = np.bincount(self._transformer, consumed_kwh) + self._unmetered_kwh
        # Resistive losses grow with the square of the load.
        lost_kwh = self._loss_fraction * load_kwh**2 / self._baseline_kwh
        measured_kwh = (load_kwh + lost_kwh) * self._gain * rng.normal(1, MONTHLY_ERROR, size)
        return measured_kwh.round(), rng.random(size) >= MISSED_READING_PROBABILITY
