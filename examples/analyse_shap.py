# /// script
# requires-python = ">=3.14"
# dependencies = ["matplotlib", "polars", "pyarrow", "shap"]
# ///
"""Rank the features by their effect on the scores, and plot the top customer's explanation.

usage:
    meterhound export features --out features.parquet
    meterhound export shap --out shap.parquet
    uv run examples/analyse_shap.py features.parquet shap.parquet OUTPUT_DIRECTORY
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import polars as pl
import shap

KEY_COLUMNS = ["customer_id", "utility", "as_of", "model_id"]
MAX_PLOTTED_CUSTOMER_COUNT = 2000


def load_explanation(features_path: str, shap_path: str) -> shap.Explanation:
    """Return the SHAP and feature values, of shape (customers, features), highest score first."""
    shap_rows = pl.read_parquet(shap_path).sort("score", descending=True)
    features = shap_rows.select(KEY_COLUMNS).join(
        pl.read_parquet(features_path), KEY_COLUMNS, "inner", maintain_order="left"
    )
    if features.height != shap_rows.height:
        sys.exit("The files differ in their customers, as_of or model_id. Export both again.")
    features = features.drop(KEY_COLUMNS)
    return shap.Explanation(
        values=shap_rows.select(features.columns).to_numpy(),
        base_values=shap_rows["base_value"].to_numpy(),
        # An array of objects, since categorical features are text.
        data=features.to_numpy(),
        feature_names=features.columns,
    )


def main(features_path: str, shap_path: str, output_directory: str) -> None:
    """Print the ten most important features, and write beeswarm.png and waterfall.png."""
    explanation = load_explanation(features_path, shap_path)
    importance = explanation.abs.mean(axis=0)
    for index in importance.values.argsort()[::-1][:10]:
        print(f"{importance.values[index]:.3f}  {explanation.feature_names[index]}")

    directory = Path(output_directory)
    directory.mkdir(exist_ok=True)
    step = -(-len(explanation) // MAX_PLOTTED_CUSTOMER_COUNT)
    for plot, rows in (
        (shap.plots.beeswarm, explanation[::step]),
        (shap.plots.waterfall, explanation[0]),
    ):
        plot(rows, show=False)
        plt.savefig(directory / f"{plot.__name__}.png", bbox_inches="tight")
        plt.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
