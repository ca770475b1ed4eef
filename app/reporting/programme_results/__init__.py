"""Results across campaigns."""
