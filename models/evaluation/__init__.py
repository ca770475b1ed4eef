"""Offline evaluation: backtest, campaign replay, leakage check, ablation and bootstrap."""
