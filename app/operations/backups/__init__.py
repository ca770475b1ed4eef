"""Backups in the archive format of `pg_dump`, and restoring them."""
