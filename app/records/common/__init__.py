"""Code shared by all record types."""
