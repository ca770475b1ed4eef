"""Back-bills of confirmed losses, their settings and their acceptance."""
