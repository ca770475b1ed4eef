"""Stored responses, so that a request repeated with an Idempotency-Key takes effect once."""
