"""Ranked, explained lists of customers to inspect."""
