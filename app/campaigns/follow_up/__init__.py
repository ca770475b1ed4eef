"""Confirmed losses after the inspection: their billing, and the consumption since."""
