"""Settings, errors, logging, concurrency and file writers."""
