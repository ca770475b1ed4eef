"""The generator fuel tutorial."""

import runpy
import shlex
from pathlib import Path

import polars as pl
import pytest

from app.modeling.features.customer_filter import CustomerFilterSpec
from app.modeling.oracle.service import list_rules
from app.modeling.training.dataset import load_training_set
from app.records.snapshot import CustomerSnapshot
from models.core.types import ignore_progress
from models.features.pipeline import list_features

ROOT = Path(__file__).parents[4]


def read_documented_commands():
    block = (
        (ROOT / "docs/tutorials/generator-fuel.md")
        .read_text()
        .rpartition("```sh\n")[2]
        .partition("```")[0]
    )
    return [shlex.split(line) for line in block.replace("\\\n", "").splitlines()]


def find_violations_by_rule(database):
    with database.snapshot() as connection:
        training_set = load_training_set(
            CustomerSnapshot(database, connection, "fuel"),
            CustomerFilterSpec(),
            None,
            ignore_progress,
        )
        rules = [rule for rule in list_rules(connection) if rule.features and not rule.categories]
    features = list_features(training_set.columns)
    return {
        rule.name: set(training_set.inspections.filter(rule.to_predicate(features))["customer_id"])
        for rule in rules
    }


def find_violations_in_files(directory):
    sites, log, audits = (
        pl.read_csv(directory / f"{name}.csv").drop("utility")
        for name in ("customers", "readings", "inspections")
    )
    before = log.join(audits, "customer_id").filter(pl.col("period_end") < pl.col("inspected_on"))
    last = before.sort("period_end").unique("customer_id", keep="last").join(sites, "customer_id")
    hours = pl.col("hours_per_day")
    litres = pl.col("litres_per_day")
    checks = {
        "over 24 hours": hours > 24,
        "over capacity": litres > pl.col("most_litres_per_day"),
        "blank log": (hours == 0) & (litres == 0),
    }
    return {name: set(last.filter(check)["customer_id"]) for name, check in checks.items()}


@pytest.mark.slow
def test_fuel_tutorial_runs_as_documented(empty_app, monkeypatch):
    (*_, script, directory), *commands = read_documented_commands()
    monkeypatch.chdir(empty_app.directory)
    monkeypatch.setattr("sys.argv", [script, directory])
    runpy.run_path(str(ROOT / script), run_name="__main__")
    outputs = {argv[1]: empty_app.run_command(*argv[1:]) for argv in commands}

    passed = {rule for lead in outputs["campaign"]["leads"] for rule in lead["oracle"]["rules"]}
    violations = find_violations_by_rule(empty_app.database)
    assert violations == find_violations_in_files(empty_app.directory / directory)
    assert min(map(len, violations.values())) > 10
    assert len(passed & set(violations)) >= 2
    comparison = outputs["evaluate"]["challengers"]
    names = [result["name"] for result in comparison["results"]]
    assert names == ["booster", "logistic_regression", "mlp", "k_gbdt"]
    assert (comparison["repeats"], comparison["series"]) == (3, "monthly")
    booster = comparison["results"][0]["means"]
    assert booster["average_precision"] > 2 * comparison["losses"] / comparison["visits"]
    page = (empty_app.directory / "fuel.html").read_text()
    assert "Learning curve: K-GBDT" in page
    assert f"{booster['average_precision']:.3f}" in page.partition('id="challengers"')[2]


def test_rule_with_unknown_feature_is_rejected(empty_app):
    rule = ("oracle", "set", "rule", "--feature=use_1m", "--at-least=1")
    assert "no feature 'nothing'" in empty_app.run_failing_command(*rule, per="nothing")
    assert "no feature 'nothing'" in empty_app.run_failing_command(
        *rule, also='{"feature": "nothing"}'
    )
    assert "JSON" in empty_app.run_failing_command(*rule, also="use_1m<3")
