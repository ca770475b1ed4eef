"""The energy that a confirmed loss left unbilled: its onset, and five methods of estimating it."""
