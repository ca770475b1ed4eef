"""Drift detection, and checks of the feed of readings."""
