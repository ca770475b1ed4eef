"""Export and erasure of one customer's personal data."""
