"""Campaign outcome statistics and selection rates."""
