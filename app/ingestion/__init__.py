"""Ingestion: parsing, validating and storing the records of files and requests."""
