"""Build the wheel, install it with the newest dependencies on each Python, and run the demo.

python benchmarks/wheel_install.py [PYTHON ...]
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).parents[1]


def run_process(*command, **options):
    """Run a command that must succeed, and return its standard output."""
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def build_wheel(directory):
    """Build the wheel, check that it has every tracked file, and return its path."""
    run_process("uv", "build", "--quiet", "--wheel", "--out-dir", directory, ROOT)
    (wheel,) = directory.glob("*.whl")
    with ZipFile(wheel) as archive:
        packaged = archive.namelist()
    tracked = run_process("git", "ls-files", "app", "models", "migrations", cwd=ROOT).split()
    assert not (missing := set(tracked) - set(packaged)), f"The wheel lacks {missing}"
    assert any(name.endswith("/LICENSE") for name in packaged)
    print(f"{wheel.name} holds all {len(tracked)} files.")
    return wheel


def check_wheel(wheel, python, directory):
    """Install `wheel` in a new virtualenv, run the demo and write a report."""
    run_process("uv", "venv", "--quiet", "--python", python, directory)
    run_process("uv", "pip", "install", "--quiet", "--python", directory, wheel)

    def run_meterhound(data_directory, *arguments):
        environment = {"METERHOUND_DATA_DIR": str(data_directory), "METERHOUND_DATABASE_URL": ""}
        return run_process(
            directory / "bin/meterhound",
            *arguments,
            "--json",
            cwd=directory,
            env=os.environ | environment,
        )

    run_meterhound(directory / "data", "demo")
    report = run_meterhound(directory / "data/demo", "campaign", "report", "1", "--out=report.html")
    leads = json.loads(report)["leads"]
    assert leads[0]["customer_id"] in (directory / "report.html").read_text()
    print(
        f"{run_process(python, '--version').strip()}: the demo made a report of {len(leads)} leads."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="meterhound-wheel-") as name:
        wheel = build_wheel(Path(name))
        for index, python in enumerate(sys.argv[1:] or [sys.executable]):
            check_wheel(wheel, python, Path(name, str(index)))
