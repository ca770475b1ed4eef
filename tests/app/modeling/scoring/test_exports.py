"""Exports of features and SHAP values, and the example that analyses them."""

import io
import runpy
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

EXAMPLE_PATH = Path(__file__).parents[4] / "examples" / "analyse_shap.py"
KEY_COLUMNS = ["customer_id", "utility", "as_of", "model_id"]


# shap's plotting modules call deprecated matplotlib functions.
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_exports_explain_every_score(trained_app, tmp_path, capsys):
    scores = trained_app.export_table("score")
    trained_app.run_command("export", "shap", out=(shap_path := tmp_path / "shap.parquet"))
    shap_rows = pl.read_parquet(shap_path)
    response = trained_app.create_client("viewer").get("/v1/exports/features?format=parquet")
    features = pl.read_parquet(io.BytesIO(response.raise_for_status().content))
    names = features.drop(KEY_COLUMNS).columns
    assert shap_rows.columns == [*KEY_COLUMNS, "score", "member", "base_value", *names]
    assert_frame_equal(features.select(KEY_COLUMNS), shap_rows.select(KEY_COLUMNS))
    log_odds = pl.sum_horizontal("base_value", *names)
    assert_frame_equal(
        shap_rows.select("customer_id", score=1 / (1 + (-log_odds).exp())),
        scores.select("customer_id", "score"),
        check_row_order=False,
        rel_tol=1e-9,
        abs_tol=0,
    )

    customer_id = scores.sort("score")["customer_id"][-1]
    customer = trained_app.http.get(f"/v1/customers/{customer_id}").json()
    assert features.filter(customer_id=customer_id)["tariff"].item() == customer["tariff"]

    features.write_parquet(features_path := tmp_path / "features.parquet")
    runpy.run_path(str(EXAMPLE_PATH))["main"](features_path, shap_path, tmp_path)
    top_name = max(names, key=lambda name: shap_rows[name].abs().mean())
    assert capsys.readouterr().out.split()[1] == top_name
    assert {path.name for path in tmp_path.glob("*.png")} == {"beeswarm.png", "waterfall.png"}


def test_exports_need_a_model_and_refuse_foreign_options(empty_app, tmp_path):
    def get_error(record, **options):
        return empty_app.run_failing_command("export", record, out=tmp_path / "a.csv", **options)

    assert "train" in get_error("shap").lower()
    assert "--history" in get_error("features", history=True)
    assert "--utility" in get_error("readings", utility="gas")
    assert list(tmp_path.iterdir()) == []
