"""Meter events: alarms, and the utility's maintenance work."""
