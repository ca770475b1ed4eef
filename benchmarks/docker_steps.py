"""Run the Dockerfile's install steps and the compose file's commands, without Docker.

They run against a temporary Postgres on loopback, with password authentication.

    python benchmarks/docker_steps.py [--python PYTHON] [--postgres-bin DIRECTORY]
"""

import argparse
import json
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import psycopg
import yaml
from interfaces import CommandLineClient, HttpClient

from app.db.embedded.binaries import find_server_binaries

ROOT = Path(__file__).parents[1]
PASSWORD = f"{secrets.token_hex(8)} @:/'#"


def find_free_port():
    """Return an unused loopback port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def check_compose_file():
    """Validate docker-compose.yml."""
    command = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    environment = os.environ | {"POSTGRES_PASSWORD": PASSWORD}
    subprocess.run([*command, "config", "--quiet"], cwd=ROOT, env=environment, check=True)
    print("The compose file is valid.")


def run_install_steps(directory, python):
    """Run the Dockerfile's first stage, and return the directory of the installed scripts."""
    (source := directory / "source").mkdir()
    subprocess.run([python, "-m", "venv", directory / "base"], check=True)
    environment = os.environ | {"PATH": f"{directory}/base/bin:{os.environ['PATH']}"}
    environment |= {"UV_PYTHON": str(directory / "base/bin/python"), "VIRTUAL_ENV": ""}
    ignore_patterns = (ROOT / ".dockerignore").read_text().split()
    for line in (ROOT / "Dockerfile").read_text().split("\nFROM ")[0].splitlines():
        step, _, operands = line.replace("/opt/", f"{directory}/").partition(" ")
        if step == "ENV":
            environment |= dict(pair.split("=") for pair in shlex.split(operands))
        elif step == "RUN":
            subprocess.run(shlex.split(operands), cwd=source, env=environment, check=True)
        elif step == "COPY":
            *names, target = operands.split()
            for name in names:
                assert f"!{name}" in ignore_patterns, f".dockerignore leaves out {name}"
                copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
                copy(ROOT / name, source / target)
    shutil.rmtree(source)
    print("The install steps ran.")
    return directory / "meterhound/bin"


@contextmanager
def start_postgres(postgres_bin):
    """Start a temporary Postgres, and yield its URL without database name and password."""
    user = "nobody" if os.geteuid() == 0 else None
    port = find_free_port()
    with tempfile.TemporaryDirectory(prefix="meterhound-postgres-") as directory:

        def run_program(program, *arguments):
            command = [postgres_bin / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=directory, user=user, check=True, stdout=subprocess.DEVNULL)

        Path(directory, "password").write_text(PASSWORD)
        if user:
            shutil.chown(directory, user)
        run_program(
            "initdb", "-U", "meterhound", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8"
        )
        run_program("pg_ctl", "start", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k ''")
        try:
            url = f"postgresql://meterhound@127.0.0.1:{port}"
            with psycopg.connect(f"{url}/postgres", password=PASSWORD, autocommit=True) as admin:
                for name in ("meterhound", "restored"):
                    admin.execute(f"CREATE DATABASE {name}")
            yield url
        finally:
            run_program("pg_ctl", "stop")


def start_service(stack, service, environment, port):
    """Start a compose service on loopback, and wait until its health check passes."""

    def rewrite_addresses(arguments):
        return [
            argument.replace("0.0.0.0", "127.0.0.1").replace("8000", str(port))
            for argument in arguments
        ]

    command = ["meterhound", *rewrite_addresses(service["command"])]
    command += [f"--port={port}"] if "ports" in service else []
    process = stack.enter_context(subprocess.Popen(command, env=environment, cwd="/"))
    stack.callback(process.terminate)
    health_check = rewrite_addresses(service["healthcheck"]["test"][1:])
    deadline = time.monotonic() + 120
    while subprocess.run(health_check, env=environment, cwd="/", capture_output=True).returncode:
        assert process.poll() is None, f"{command} ended"
        assert time.monotonic() < deadline, f"{command} is not healthy"
        time.sleep(1)


def check_services(directory, scripts_directory, url, postgres_bin):
    """Run the services, create a campaign, and check that a restored backup scores the same."""
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    environment = os.environ | {
        "PATH": f"{scripts_directory}:{os.defpath}",
        "PGPASSWORD": PASSWORD,
        "METERHOUND_DATABASE_URL": f"{url}/meterhound",
        "METERHOUND_POSTGRES_BIN": str(postgres_bin),
        "METERHOUND_LOG_LEVEL": "warning",
        "NUMBA_CACHE_DIR": str(directory / "kernels"),
    }

    def run_command(*arguments, **overrides):
        command = ["meterhound", *map(str, arguments), "--json"]
        process = subprocess.run(
            command, env=environment | overrides, cwd=directory, capture_output=True
        )
        return process.returncode, json.loads(process.stdout)

    def run_successfully(*arguments, **overrides):
        status, output = run_command(*arguments, **overrides)
        assert status == 0, output
        return output

    assert (
        "password authentication failed" in run_command("migrate", PGPASSWORD="wrong")[1]["detail"]
    )
    run_successfully(*services["migrate"]["command"])
    key = run_successfully("keys", "create", "--name=admin", "--role=admin")["key"]
    CommandLineClient(directory).run_command(
        "simulate", customers=6000, months=30, seed=3, out=directory
    )
    with ExitStack() as stack:
        port = find_free_port()
        for name in ("api", "worker"):
            start_service(stack, services[name], environment, port)
        options = {"headers": {"Authorization": f"Bearer {key}"}, "trust_env": False}
        client = httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, **options)
        api = HttpClient(stack.enter_context(client), directory)
        for record in ("customers", "readings", "inspections"):
            api.import_file(record, directory / f"{record}.parquet")
        api.train_model(booster="catboost", resampling="none")
        assert len(api.create_campaign(20)["leads"]) == 20
        print("The API and the worker are healthy, and made a campaign.")
        run_successfully("backup", "--out=backup")
    restored = {"METERHOUND_DATABASE_URL": f"{url}/restored"}
    run_successfully(*services["migrate"]["command"], **restored)
    run_successfully("restore", "backup", **restored)
    # Of another day than the campaign's, so that no stored run is reused.
    as_of = f"--as-of={run_successfully('score')['as_of'][:8]}02"
    run_successfully("score", as_of, "--out=before.csv")
    assert not run_successfully("score", as_of, "--out=after.csv", **restored)["skipped"]
    assert (directory / "before.csv").read_bytes() == (directory / "after.csv").read_bytes()
    print("A restored backup gives identical scores.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--postgres-bin", type=Path)
    arguments = parser.parse_args()
    postgres_bin = find_server_binaries(arguments.postgres_bin, None)
    check_compose_file()
    with tempfile.TemporaryDirectory(prefix="meterhound-image-") as name:
        scripts_directory = run_install_steps(Path(name), arguments.python)
        with start_postgres(postgres_bin) as url:
            check_services(Path(name), scripts_directory, url, postgres_bin)
