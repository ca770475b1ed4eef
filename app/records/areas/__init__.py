"""Statistics of regions and districts, which their customers inherit as attributes."""
