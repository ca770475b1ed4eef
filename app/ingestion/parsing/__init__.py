"""Schema inference, cell parsing and validation."""
