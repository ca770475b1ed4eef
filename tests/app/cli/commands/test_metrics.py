"""The `metrics` command."""

import json

import pytest
from typer.testing import CliRunner

from app.cli.main import cli


def run_metrics(**options):
    arguments = [f"--{name}={value}" for name, value in options.items()]
    return json.loads(CliRunner().invoke(cli, ["metrics", *arguments, "--json"]).stdout)


# Tables 3 and 4 of "Anomaly Detection in Power Generation Plants Using Machine Learning and Neural
# Networks". Two printed values do not follow from its counts: 0.943 for 0.948, 0.851 for 0.852.
@pytest.mark.parametrize(
    ("counts", "published"),
    [
        pytest.param((741, 41, 95, 304), [0.708, 0.811, 0.709, 0.948, 0.699], id="LR"),
        pytest.param((752, 30, 369, 30), [0.949, 0.962, 0.962, 0.962, 0.925], id="SVM"),
        pytest.param((696, 86, 310, 89), [0.852, 0.888, 0.887, 0.890, 0.783], id="KNN"),
        pytest.param((773, 9, 362, 37), [0.961, 0.971, 0.954, 0.988, 0.976], id="MLP"),
    ],
)
def test_metrics_match_published_table(counts, published):
    metrics = run_metrics(**dict(zip(("tp", "fp", "tn", "fn"), counts, strict=True)))
    names = ("accuracy", "f1", "recall", "precision", "specificity")
    assert [round(metrics[name], 3) for name in names] == published


@pytest.mark.parametrize(("beta", "expected"), [(0, 0.75), (1, 2 / 3), (1e200, 0.6)])
def test_f_beta_ranges_from_precision_to_recall(beta, expected):
    assert run_metrics(tp=30, fp=10, tn=40, fn=20, beta=beta)["f_beta"] == pytest.approx(expected)


def test_metrics_match_their_definitions():
    metrics = run_metrics(tp=30, fp=10, tn=40, fn=20)
    expected = {"accuracy": 0.7, "recall": 0.6, "precision": 0.75, "specificity": 0.8, "f1": 2 / 3}
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
