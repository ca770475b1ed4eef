"""A simulated utility with known losses. Its output depends on the order of the random draws."""
