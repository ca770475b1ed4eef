"""Batch and single-customer scoring, and stored score runs."""
