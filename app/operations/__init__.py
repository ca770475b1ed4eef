"""Schedules, health, audit, privacy, backups and Prometheus metrics."""
