"""Selection of a campaign's leads."""
