"""Feature definitions, one module per group, and the pipeline that computes them."""
