"""The simulated utility's default selection of customers, and the outcomes of inspections."""

import numpy as np
import polars as pl

from models.core.arrays import BoolArray, FloatArray, IntArray
from models.core.types import LOSS_TYPES
from models.simulator.meters import BYPASS, NO_LOSS, Meters
from models.simulator.premises import Premises

MONTHLY_INSPECTION_RATE = 0.014
NO_ACCESS_PROBABILITY = 0.06
INCONCLUSIVE_PROBABILITY = 0.02
# By loss type: the probability that an inspector with access detects it, and the finding.
DETECTION_PROBABILITIES = np.array([0.88, 0.82, 0.93])
FINDINGS = ("manipulated equipment", "voltage bridge", "broken meter")


def select_customers(
    rng: np.random.Generator, meters: Meters, inspection_weight: FloatArray, month: int
) -> BoolArray:
    """Draw a mask, of shape (customers,), of those to inspect in the month number `month`.

    As in real data, it is biased: by region, towards consumption drops and, through tips, losses.
    """
    recent_kwh = meters.billed_kwh[(month - 1 - np.arange(3)) % 12].mean(axis=0)
    has_drop = recent_kwh < 0.55 * meters.billed_kwh.mean(axis=0)
    tip_factor = np.where(meters.loss_type == NO_LOSS, 1.0, 1.5)
    weight = inspection_weight * np.where(has_drop, 4.0, 1.0) * tip_factor * meters.is_supplied
    expected_count = MONTHLY_INSPECTION_RATE * meters.is_supplied.sum()
    return np.asarray(rng.random(len(weight)) * weight.sum() < expected_count * weight)


def inspect_customers(
    rng: np.random.Generator, meters: Meters, premises: Premises, mask: BoolArray, days: IntArray
) -> pl.DataFrame:
    """Inspect the customers in `mask` on `days`, both of shape (customers,), and repair losses.

    Returns one row per inspection: `inspected_on`, `outcome`, `ntl_type`, `finding`, `recovered`.
    """
    loss_type = meters.loss_type
    size = len(mask)
    draws = rng.random(size)
    # The first condition that holds determines the outcome.
    conditions = {
        "no_access": draws < NO_ACCESS_PROBABILITY * np.where(loss_type == BYPASS, 2.5, 1.0),
        "inconclusive": draws > 1 - INCONCLUSIVE_PROBABILITY,
        "ntl": (loss_type != NO_LOSS) & (rng.random(size) < DETECTION_PROBABILITIES[loss_type]),
        "vacant": premises.is_vacant & (rng.random(size) < 0.5),
        "clean": np.ones(size, bool),
    }
    outcomes = list(conditions)
    outcome_indices = np.select(list(conditions.values()), range(len(outcomes)))
    is_detected = mask & (outcome_indices == outcomes.index("ntl"))
    recovered_kwh = meters.lost_kwh[:, mask].sum(axis=0) * rng.lognormal(0, 0.25, mask.sum())
    if_detected = pl.when(pl.Series(is_detected[mask]))
    type_indices = loss_type[mask].clip(0)
    inspections = pl.select(
        inspected_on=pl.Series(days[mask]).cast(pl.Date),
        outcome=pl.Series(outcomes).gather(outcome_indices[mask]),
        ntl_type=if_detected.then(pl.Series(LOSS_TYPES).gather(type_indices)),
        finding=if_detected.then(pl.Series(FINDINGS).gather(type_indices)),
        recovered=if_detected.then(pl.Series(recovered_kwh.round())),
    )
    meters.repair_losses(is_detected, days)
    return inspections
