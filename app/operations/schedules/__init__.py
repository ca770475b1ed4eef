"""Recurring training, scoring and campaigns."""
