"""Tests of the confusion matrix metrics."""

import pytest

from models.metrics.confusion_matrix import compute_confusion_metrics


def test_confusion_metrics_match_definitions():
    assert compute_confusion_metrics(tp=30, fp=10, tn=40, fn=20, beta=1.5) == pytest.approx(
        {
            "accuracy": 0.7,
            "recall": 0.6,
            "precision": 0.75,
            "specificity": 0.8,
            "f1": 2 / 3,
            "f_beta": 3.25 * 0.75 * 0.6 / (2.25 * 0.75 + 0.6),
            "false_positive_rate": 0.2,
            "false_negative_rate": 0.4,
            "negative_predictive_value": 2 / 3,
            "arithmetic_mean": 0.675,
            "harmonic_mean": 2 / 3,
            "g_mean": 0.48**0.5,
            "dominance": -0.2,
        }
    )


def test_confusion_metric_with_zero_denominator_is_none():
    metrics = compute_confusion_metrics(tp=0, fp=0, tn=5, fn=0)
    assert {name: value for name, value in metrics.items() if value is not None} == {
        "accuracy": 1,
        "specificity": 1,
        "false_positive_rate": 0,
        "negative_predictive_value": 1,
    }
