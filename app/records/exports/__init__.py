"""Exports of stored records and of monthly consumption."""
