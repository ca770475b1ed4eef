"""Exceptions that the `models` package raises."""


class InsufficientDataError(Exception):
    """The training data cannot support a model. The message says what is required."""
