"""Authentication, sessions, idempotency, the job queue and the webhook outbox."""
