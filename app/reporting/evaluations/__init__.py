"""Model evaluation jobs and their reports."""
