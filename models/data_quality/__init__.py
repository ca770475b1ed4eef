"""Data quality checks over the whole history of readings and inspections."""
