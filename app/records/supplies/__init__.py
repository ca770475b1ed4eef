"""Energy supplied, as measured at transformers and feeders."""
