"""Training jobs, the model registry, promotion and automatic retraining."""
