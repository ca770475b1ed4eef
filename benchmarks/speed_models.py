"""The speed of training against the peer, and of reasons against `shap`."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import peer
import polars as pl
import shap
from interfaces import measure_resources
from speed_setup import IS_LABELLED, clear_stored_scores, count_rows, import_rows, open_postgres
from speed_table import (
    build_memory_row,
    build_slowdown_row,
    build_speedup_row,
    build_time_limit_row,
    format_duration,
    time_call,
)

from app.db.database import Database
from app.modeling.features.service import iter_entity_features
from app.modeling.scoring.schemas import ScoringOptions
from app.modeling.scoring.scorer import Scorer
from app.records.common.customer_keys import fetch_customer_keys
from models.ensemble.model import select_scoring_members
from models.ensemble.residual_model import ResidualModel

TOLERANCE = 1e-4


def measure_training(workspace):
    """Time default training on the Energizados data, against the peer."""
    meterhound = workspace.get_energizados_installation()
    clear_stored_scores(meterhound)
    meterhound_seconds, _ = time_call(meterhound.train_model)
    with peer.open_peer() as peer_client:
        baseline_seconds = peer_client.train_model(
            workspace.get_energizados_file(), peer.configure_defaults
        )
    workload = (
        f"default training on {count_rows(workspace.get_energizados_file()):,} Energizados visits"
    )
    yield build_slowdown_row(
        workload, meterhound_seconds, "the peer's default run", baseline_seconds, 0.5
    )


def measure_large_training(workspace):
    """Measure the time and memory of training on 500,000 inspections."""
    # A simulated customer has just under 0.5 labelled inspections.
    customers = workspace.scale_count(1_200_000)
    inspection_count = workspace.scale_count(500_000, minimum=2_000)

    def populate(meterhound):
        labelled = pl.read_parquet(
            workspace.get_simulated_files(customers) / "inspections.parquet"
        ).filter(IS_LABELLED)
        import_rows(meterhound, "inspections", labelled.sort("inspected_on").tail(inspection_count))

    meterhound = workspace.get_or_build_installation(
        "visits", populate, lambda: workspace.get_readings_installation(customers)
    )
    clear_stored_scores(meterhound)
    with measure_resources() as usage:
        card = meterhound.train_model()["card"]
    workload = f"default training on {card['data']['visits']:,} simulated visits"
    yield build_time_limit_row(workload, usage["seconds"], 600)
    yield build_memory_row(workload, usage["peak_gb"], 4)


def measure_reasons(workspace):
    """Time SHAP values against `shap.TreeExplainer`, and check that they agree."""
    ensemble, matrix = _load_ensemble_and_matrix(
        workspace, workspace.scale_count(10_000, minimum=500)
    )
    members = select_scoring_members(
        {member.name: member.booster for member in ensemble.members}
    ).values()
    explainers = [
        [shap.TreeExplainer(booster.model) for booster in _list_boosters(member)]
        for member in members
    ]

    def explain(rows):
        return [member.explain(rows)[1] for member in members]

    def explain_with_shap(rows):
        return [
            sum(booster.shap_values(rows) for booster in member_explainers)
            for member_explainers in explainers
        ]

    warm_up_rows = matrix[:2].copy(order="F")
    preparation_seconds, _ = time_call(explain, warm_up_rows)
    meterhound_seconds, actual = time_call(explain, matrix)
    baseline_seconds, expected = time_call(explain_with_shap, matrix)
    error = np.abs(np.subtract(actual, expected)).max()
    workload = (
        f"SHAP values of {len(members)} models for {len(matrix):,} customers, in process "
        f"(after {format_duration(preparation_seconds)} to prepare, once)"
    )
    row = build_speedup_row(
        workload, meterhound_seconds, "`shap.TreeExplainer`", baseline_seconds, 50
    )
    yield replace(
        row,
        summary=f"{row.summary}, within {error:.0e}",
        target=f"{row.target}, within {TOLERANCE:.0e}",
        met=row.met and error <= TOLERANCE,
    )


def _list_boosters(model):
    return (
        [model.base_model, model.residual_booster] if isinstance(model, ResidualModel) else [model]
    )


def _load_ensemble_and_matrix(workspace, count):
    meterhound = workspace.get_trained_installation(workspace.customer_count)
    options = ScoringOptions()
    if meterhound.run_command("models", "show")["card"]["choices"]["booster"] != "catboost":
        options.model_id = meterhound.run_command("train", "--no-activate", booster="catboost")[
            "model_id"
        ]
    customers = pl.read_parquet(
        workspace.get_simulated_files(workspace.customer_count) / "customers.parquet", n_rows=count
    )
    with (
        open_postgres(meterhound) as url,
        closing(Database(url)) as database,
        database.snapshot() as snapshot,
    ):
        scorer = Scorer.open(database, snapshot, options)
        entities = fetch_customer_keys(snapshot, customers["customer_id"]).with_columns(
            as_of=scorer.as_of
        )
        ensemble = scorer.ensemble
        features = pl.concat(iter_entity_features(scorer.snapshot, entities, ensemble.columns))
    return ensemble, ensemble.encoder.encode(features)
