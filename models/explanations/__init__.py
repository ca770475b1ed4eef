"""Reasons from SHAP values, the oracle's rules, and the heuristic scorer."""
