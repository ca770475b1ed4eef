"""The `metrics` command."""

from typing import Annotated

from typer import Option

from app.cli.execution import CommandResult
from app.cli.formatting import format_table
from models.metrics.confusion_matrix import compute_confusion_metrics


def compute_metrics(
    tp: Annotated[int, Option(min=0, help="True positives.")],
    fp: Annotated[int, Option(min=0, help="False positives.")],
    tn: Annotated[int, Option(min=0, help="True negatives.")],
    fn: Annotated[int, Option(min=0, help="False negatives.")],
    beta: Annotated[float, Option(min=0, help="The weight of recall in f_beta.")] = 1,
) -> CommandResult:
    """Compute the metrics of a confusion matrix."""
    metrics = compute_confusion_metrics(tp=tp, fp=fp, tn=tn, fn=fn, beta=beta)
    rows = [{"metric": name, "value": value} for name, value in metrics.items()]
    return CommandResult(metrics, format_table(rows, ["metric", "value"]))
