"""Meter readings, with their version history."""
