"""The PyPI package `energizados`, run through its command line in a separate virtualenv."""

import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import yaml

REQUIREMENT = "energizados[catboost]==0.4.0"
# The scikit-learn that it pins has no build for the Python that Meterhound runs on.
PYTHON = "3.11"
VENV_DIRECTORY = Path(__file__).parents[1] / ".tools" / "peer"
EXECUTABLE = VENV_DIRECTORY / "bin" / "energizados"
_PERIOD_OPTIONS = {"periods_suffix": "_anterior"}


def configure_defaults(training_config):
    """Keep the configuration that `energizados init` writes."""


def configure_tuned(training_config):
    """Enable its consumption features, and CatBoost with no resampling."""
    training_config["feature_engineering"]["preprocessing"]["global_transformers"] = [
        *({"extra_vars": {"num_periodos": months, **_PERIOD_OPTIONS}} for months in (3, 6, 12)),
        {"consumption_patterns": {"num_periodos": 12, **_PERIOD_OPTIONS}},
    ]
    training_config["feature_engineering"]["feature_selection"]["enabled"] = False
    training_config["models"] = [
        {
            "type": "catboost",
            "sampling": {"method": "none"},
            "hyperparam_search": {"enabled": False},
        }
    ]


def configure_fastest(training_config):
    """Use no derived features, and one CatBoost model."""
    configure_tuned(training_config)
    training_config["feature_engineering"]["preprocessing"]["global_transformers"] = None


class PeerClient:
    """Runs `energizados` in the directory `project`."""

    def __init__(self, project):
        self.project = project

    def run_step(self, step, edit_config):
        """Edit a step's configuration, run the step, and return the elapsed seconds."""
        path = self.project / "config" / f"{step}.yaml"
        settings = yaml.safe_load(path.read_text())
        edit_config(settings[step])
        path.write_text(yaml.safe_dump(settings))
        start = time.perf_counter()
        process = subprocess.run(
            [EXECUTABLE, "run", step], cwd=self.project, capture_output=True, text=True
        )
        if process.returncode:
            sys.exit(process.stdout[-3000:] + process.stderr[-3000:])
        return time.perf_counter() - start

    def train_model(self, input_path, configure):
        """Train on inspections up to August 2017, validating on the rest of that year."""

        def edit_config(training_config):
            training_config["input_path"] = str(input_path.resolve())
            configure(training_config)

        return self.run_step("train", edit_config)

    def score_customers(self, input_path, **settings):
        """Return each row's `index` and `probability`, and the elapsed seconds."""
        out = self.project / "scores.parquet"
        overrides = {
            "input_path": str(input_path.resolve()),
            "output_predictions_path": str(out),
            "output_format": "parquet",
            "output_columns": ["index", "probability"],
            **settings,
        }
        seconds = self.run_step("infer", lambda infer: infer.update(overrides))
        return pl.read_parquet(out.read_bytes()), seconds


@contextmanager
def open_peer():
    """Install the package if necessary, and yield a client of a temporary project."""
    if not EXECUTABLE.exists():
        uv = shutil.which("uv") or VENV_DIRECTORY.parent / "bin" / "uv"
        subprocess.run(
            [uv, "venv", "--quiet", "--clear", "--python", PYTHON, VENV_DIRECTORY], check=True
        )
        install = [uv, "pip", "install", "--quiet", "--compile-bytecode", REQUIREMENT]
        subprocess.run([*install, "--python", VENV_DIRECTORY], check=True)
    with tempfile.TemporaryDirectory(prefix="peer-") as directory:
        subprocess.run(
            [EXECUTABLE, "init", "project"], cwd=directory, capture_output=True, check=True
        )
        yield PeerClient(Path(directory, "project"))
