"""The loss-type ensemble: boosters, encoding, training, calibration and promotion."""
