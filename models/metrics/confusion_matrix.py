"""Metrics of a binary confusion matrix."""

import math


def compute_confusion_metrics(
    *, tp: int, fp: int, tn: int, fn: int, beta: float = 1.0
) -> dict[str, float | None]:
    """Return the metrics by name, with None for a metric whose denominator is 0.

    A `beta` above 1 weights recall more than precision in `f_beta`.
    """
    recall = _divide(tp, tp + fn)
    precision = _divide(tp, tp + fp)
    specificity = _divide(tn, tn + fp)
    f1 = _compute_f_beta(tp, fp, fn, 1)
    arithmetic_mean = g_mean = dominance = None
    if recall is not None and precision is not None:
        arithmetic_mean = (precision + recall) / 2
    if recall is not None and specificity is not None:
        g_mean = math.sqrt(recall * specificity)
        dominance = recall - specificity
    return {
        "accuracy": _divide(tp + tn, tp + fp + tn + fn),
        "recall": recall,
        "precision": precision,
        "specificity": specificity,
        "f1": f1,
        "f_beta": _compute_f_beta(tp, fp, fn, beta),
        "false_positive_rate": _divide(fp, tn + fp),
        "false_negative_rate": _divide(fn, tp + fn),
        "negative_predictive_value": _divide(tn, tn + fn),
        "arithmetic_mean": arithmetic_mean,
        "harmonic_mean": f1,
        "g_mean": g_mean,
        "dominance": dominance,
    }


def _compute_f_beta(tp: int, fp: int, fn: int, beta: float) -> float | None:
    precision_weight = 1 / (1 + beta * beta)
    return _divide(tp, tp + precision_weight * fp + (1 - precision_weight) * fn)


def _divide(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None
