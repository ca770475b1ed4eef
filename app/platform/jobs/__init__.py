"""Background jobs: durable, cancellable, and with progress reporting."""
