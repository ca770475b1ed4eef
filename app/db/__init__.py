"""Postgres: connections, bulk transfer, and the embedded server."""
