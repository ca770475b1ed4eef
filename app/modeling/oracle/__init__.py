"""Storage of the oracle's rules."""
