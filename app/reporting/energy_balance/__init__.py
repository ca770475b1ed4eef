"""Areas ranked by unexplained energy."""
