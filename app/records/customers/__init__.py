"""Customer records, with their version history."""
