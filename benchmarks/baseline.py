"""A conventional pipeline: a row per reading, COPY and upsert, pandas, CatBoost and shap.

It does less than Meterhound: few checks, no versions of a reading, no neighbourhood features, no
calibration, no stored scores and no oracle.
"""

import io

import numpy as np
import pandas as pd
import psycopg
import pyarrow as pa
import pyarrow.csv
import shap
from catboost import CatBoostClassifier
from sqlalchemy import create_engine

TREE_COUNT = 500
LOSS_TYPES = ("MT", "BM", "FB")
REASON_COUNT = 5
REST_DAYS = 90
KEY_COLUMNS = ["customer_id", "utility", "meter_id", "period_end"]
COLUMNS = [*KEY_COLUMNS, "period_start", "consumption", "estimated"]
CATEGORICAL_COLUMNS = ["region", "tariff", "meter_type", "climate_class"]
NUMERIC_COLUMNS = ["contracted_power_kw", "median_income", "unemployment_rate"]

CREATE_READINGS = f"""
CREATE TABLE readings (
    customer_id text, utility text, meter_id text, period_end date, period_start date NOT NULL,
    consumption double precision, estimated boolean, PRIMARY KEY ({", ".join(KEY_COLUMNS)})
)"""
UPSERT_READINGS = f"""
INSERT INTO readings SELECT * FROM incoming ON CONFLICT ({", ".join(KEY_COLUMNS)}) DO UPDATE
SET period_start = excluded.period_start, consumption = excluded.consumption,
    estimated = excluded.estimated"""
SELECT_READINGS = """
SELECT customer_id, period_end, consumption, estimated::int AS estimated
FROM readings WHERE utility = 'electricity'"""
SELECT_INSPECTION_COUNTS = """
SELECT customer_id, count(*) AS visits, count(*) FILTER (WHERE outcome = 'ntl') AS losses,
    max(inspected_on) AS last_visit
FROM inspections WHERE utility = 'electricity' GROUP BY customer_id"""


class BaselinePipeline:
    """Imports readings, builds features, and ranks and explains customers."""

    def __init__(self, url):
        self.url = url
        self.engine = create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(url))
        self.execute(CREATE_READINGS)

    def execute(self, statement):
        """Execute a statement outside a transaction."""
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(statement)

    def close(self):
        """Close the connection pool."""
        self.engine.dispose()

    def load_table(self, name, path):
        """Create the table `name` from a Parquet file."""
        pd.read_parquet(path).to_sql(name, self.engine, index=False)

    def load_readings(self, path):
        """Upsert the readings of a CSV or Parquet file, and return the row count."""
        if path.suffix == ".csv":
            rows = pd.read_csv(path, engine="pyarrow", dtype_backend="pyarrow")
        else:
            rows = pd.read_parquet(path, dtype_backend="pyarrow")
        rows = rows[COLUMNS].dropna(subset=[*KEY_COLUMNS, "period_start"])
        rows = rows[rows["period_start"] <= rows["period_end"]].drop_duplicates(
            KEY_COLUMNS, keep="last"
        )
        buffer = io.BytesIO()
        pyarrow.csv.write_csv(pa.Table.from_pandas(rows, preserve_index=False), buffer)
        buffer.seek(0)
        with psycopg.connect(self.url) as connection, connection.cursor() as cursor:
            cursor.execute("CREATE TEMP TABLE incoming (LIKE readings) ON COMMIT DROP")
            with cursor.copy("COPY incoming FROM STDIN (FORMAT csv, HEADER)") as copy:
                while chunk := buffer.read(2**20):
                    copy.write(chunk)
            return cursor.execute(UPSERT_READINGS).rowcount

    def read_sql(self, query):
        """Return a query's result, read with `pandas.read_sql`."""
        return pd.read_sql(query, self.engine)

    def read_copy(self, query):
        """Return a query's result, read with COPY."""
        buffer = io.BytesIO()
        statement = f"COPY ({query}) TO STDOUT (FORMAT csv, HEADER)"
        with psycopg.connect(self.url) as connection, connection.cursor().copy(statement) as copy:
            for chunk in copy:
                buffer.write(chunk)
        buffer.seek(0)
        return pd.read_csv(buffer, engine="pyarrow", dtype_backend="pyarrow")

    def build_features(self, read):
        """Return the features, indexed by customer_id. `read` is `read_sql` or `read_copy`."""
        readings = read(SELECT_READINGS).astype({"consumption": float, "estimated": float})
        months = readings.groupby(["customer_id", "period_end"]).sum(min_count=1).unstack()
        as_of = pd.Timestamp(months["consumption"].columns.max())
        months.index = months.index.astype(str)
        customers = self.read_sql(
            f"SELECT customer_id, {', '.join(CATEGORICAL_COLUMNS + NUMERIC_COLUMNS)} FROM customers"
        )
        customers = customers.set_index("customer_id").reindex(months.index)
        inspections = (
            self.read_sql(SELECT_INSPECTION_COUNTS).set_index("customer_id").reindex(months.index)
        )
        features = _compute_consumption_features(months["consumption"], months["estimated"])
        for name in ("mean_3", "mean_12", "year_on_year_6"):
            for group in ("tariff", "region"):
                peers = features[name].groupby(customers[group]).transform("mean")
                features[f"{name}_against_{group}"] = features[name] / peers
        features |= {
            name: customers[name].astype("category").cat.codes for name in CATEGORICAL_COLUMNS
        }
        features |= {name: customers[name] for name in NUMERIC_COLUMNS}
        features |= {name: inspections[name].fillna(0) for name in ("visits", "losses")}
        features["days_since_visit"] = (as_of - pd.to_datetime(inspections["last_visit"])).dt.days
        return pd.DataFrame(features).replace([np.inf, -np.inf], np.nan).astype(np.float32)

    def rank_customers(self, models, read):
        """Return all features, and the eligible customers' `score` and `model`, best first."""
        features = self.build_features(read)
        probabilities = np.column_stack([model.predict_proba(features)[:, 1] for model in models])
        scores = pd.DataFrame(
            {"score": probabilities.max(axis=1), "model": probabilities.argmax(axis=1)},
            features.index,
        )
        eligible = ~(features["days_since_visit"] < REST_DAYS)
        return features, scores[eligible].sort_values("score", ascending=False)

    def explain_leads(self, models, features, leads):
        """Add `reasons` to `leads` (score, model), and store and return them."""
        parts = []
        for model_index, model_leads in leads.groupby("model"):
            values = shap.TreeExplainer(models[model_index]).shap_values(
                features.loc[model_leads.index]
            )
            names = features.columns.to_numpy()[np.argsort(-values)[:, :REASON_COUNT]]
            parts.append(model_leads.assign(reasons=[", ".join(row) for row in names]))
        explained = pd.concat(parts).sort_values("score", ascending=False)
        explained.to_sql("leads", self.engine, if_exists="replace")
        return explained


def fit_model(features, labels):
    """Fit CatBoost to `features` (rows, features) and binary `labels` (rows,)."""
    model = CatBoostClassifier(
        iterations=TREE_COUNT,
        depth=6,
        border_count=32,
        rsm=0.3,
        allow_writing_files=False,
        verbose=0,
    )
    return model.fit(features, labels)


def _compute_consumption_features(consumption, estimated):
    features = {f"month_{lag}": consumption.iloc[:, -lag] for lag in range(1, 13)}
    for months in (3, 6, 12, 24, 36):
        window = consumption.iloc[:, -months:]
        mean = window.mean(axis=1)
        deviation = window.std(axis=1)
        time = np.arange(months) - (months - 1) / 2
        features |= {
            f"mean_{months}": mean,
            f"variation_{months}": deviation / mean,
            f"lowest_{months}": window.min(axis=1),
            f"highest_{months}": window.max(axis=1),
            f"zeros_{months}": (window == 0).sum(axis=1),
            f"missing_{months}": window.isna().sum(axis=1),
            f"estimates_{months}": estimated.iloc[:, -months:].sum(axis=1),
            f"trend_{months}": window.sub(mean, axis=0).fillna(0) @ time / (time @ time) / mean,
        }
    for months in (3, 6, 12):
        recent = features[f"mean_{months}"]
        features[f"year_on_year_{months}"] = recent / consumption.iloc[:, -12 - months : -12].mean(
            axis=1
        )
        features[f"against_before_{months}"] = recent / consumption.iloc[:, :-months].mean(axis=1)
    steps = consumption.diff(axis=1)
    return features | {
        "largest_fall": steps.min(axis=1) / features["mean_36"],
        "repeats": (steps == 0).sum(axis=1),
        "months_at_zero": (consumption == 0).iloc[:, ::-1].cumprod(axis=1).sum(axis=1),
    }
