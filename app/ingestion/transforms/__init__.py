"""Transformations from a file's rows to records."""
