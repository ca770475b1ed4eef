"""A router per resource of the HTTP API."""
