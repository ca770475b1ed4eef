"""Energy prices and inspection costs."""
