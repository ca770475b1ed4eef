"""The job runner, its process pool, webhook delivery and retention."""
