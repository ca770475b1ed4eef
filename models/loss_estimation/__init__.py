"""The energy that a customer base loses in a year, estimated from random inspections."""
