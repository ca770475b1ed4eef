"""Ranking metrics, confusion matrices and confidence intervals."""
