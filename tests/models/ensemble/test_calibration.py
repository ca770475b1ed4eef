"""Tests of probability calibration."""

import numpy as np
import pytest
from scipy.special import expit

from models.ensemble.calibration import fit_calibration

LOG_ODDS = np.random.default_rng(0).normal(size=20_000)


def test_calibration_recovers_true_parameters():
    calibration = fit_calibration(
        LOG_ODDS, np.random.default_rng(1).random(len(LOG_ODDS)) < expit(0.6 * LOG_ODDS - 2)
    )
    assert (calibration.slope, calibration.intercept) == pytest.approx((0.6, -2), abs=0.06)


def test_calibration_is_strictly_increasing_for_inverted_labels():
    assert (np.diff(fit_calibration(LOG_ODDS, LOG_ODDS < -1)(np.sort(LOG_ODDS))) > 0).all()
