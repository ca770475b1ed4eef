"""K-GBDT on public data, against its two components and Meterhound's default model.

usage: python benchmarks/k_gbdt.py DIRECTORY      (see docs/explanation/results.md)
"""

import sys
from pathlib import Path

import polars as pl
from interfaces import open_command_line, print_table
from public_data import import_without_test_outcomes
from sklearn.metrics import average_precision_score, roc_auc_score

from models.challengers.comparison import build_training_data
from models.challengers.registry import CHALLENGERS
from models.challengers.series import build_consumption_series
from models.challengers.split_fitting import SplitTrainer
from models.metrics.ranking import compute_average_precision_gain
from models.point_in_time.reading_history import ReadingHistory

THRESHOLD_METRICS = ("accuracy", "f1", "recall", "false_positive_rate")


def add_consumption_series(inspections, readings):
    """Add the label columns and the consumption series to the inspections that have readings."""
    customer_keys = readings.select("customer_id").unique().with_row_index("customer_no")
    history = ReadingHistory(readings.join(customer_keys, "customer_id").with_columns(import_id=1))
    inspections = inspections.join(customer_keys, "customer_id").with_columns(
        as_of="inspected_on", loss=pl.col("outcome") == "ntl", ntl_type=None
    )
    return inspections.hstack(build_consumption_series(inspections, history))


def compare_methods(directory):
    """Yield each method's test metrics on the SGCC data set."""
    with open_command_line() as meterhound:
        test = import_without_test_outcomes(meterhound, directory, "SGCC")
        training_inspections = meterhound.export_records("inspections").select(test.columns)
        inspections = add_consumption_series(
            pl.concat([training_inspections, test]),
            meterhound.export_records("readings").drop_nulls("consumption"),
        )
        training_data = build_training_data(inspections, [], seed=0)
        is_test = (
            training_data.inspections["customer_id"].is_in(test["customer_id"].implode()).to_numpy()
        )
        test_rows = training_data.inspections.filter(is_test)
        meterhound.train_model()
        default_scores = meterhound.score_customers(test_rows.select("customer_id", "as_of"))[
            "score"
        ].to_numpy()
    loss = test_rows["loss"].to_numpy()
    trainer = SplitTrainer(training_data, ~is_test)
    print(f"{(~is_test).sum()} training and {len(loss)} test customers, {loss.mean():.1%} thieves")
    fits = {CHALLENGERS[n].title: trainer.fit(n) for n in ("k_gbdt", "series_gbdt", "series_knn")}
    scores = {title: fit.score(is_test) for title, fit in fits.items()} | {
        "Meterhound": default_scores
    }
    for title, method_scores in scores.items():
        gain, error = compute_average_precision_gain(loss, method_scores, scores["K-GBDT"])
        threshold_metrics = fits[title].compute_metrics(is_test) if title in fits else {}
        yield {
            "method": title,
            "AUC": roc_auc_score(loss, method_scores),
            "average precision": average_precision_score(loss, method_scores),
            "minus K-GBDT": f"{gain:+.3f} ± {1.96 * error:.3f}",
            **{name: threshold_metrics.get(name) for name in THRESHOLD_METRICS},
        }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print_table(compare_methods(Path(sys.argv[1])))
