"""Webhook registration, the outbox of deliveries, and the retry policy."""
