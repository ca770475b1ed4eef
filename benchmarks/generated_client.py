"""Generate a client from the OpenAPI document, and run the main workflow with it alone.

python benchmarks/generated_client.py
"""

import json
import subprocess
import sys
import time
from datetime import date
from pathlib import Path

GENERATOR = "openapi-python-client==0.29.1"
CONFIG = {
    "literal_enums": True,
    "post_hooks": [],
    "content_type_overrides": dict.fromkeys(
        ["application/zip", "image/jpeg"], "application/octet-stream"
    ),
}
LEAD_COUNT = 20


def main():
    """Start a server, generate its client, and run `run_workflow` in a subprocess."""
    from interfaces import open_command_line, start_server

    # The generator and its client run in a separate environment, without Meterhound.
    isolated_run = ["uv", "run", "--quiet", "--isolated", "--no-project", f"--with={GENERATOR}"]
    with open_command_line() as commands, start_server(commands) as api:
        directory = commands.directory
        commands.run_command("simulate", customers=6000, months=30, seed=3, out=directory)
        (directory / "openapi.json").write_bytes(api.client.get("/openapi.json").content)
        (directory / "config.json").write_text(json.dumps(CONFIG))
        generate = ["openapi-python-client", "generate", "--fail-on-warning", "--meta=none"]
        generate += ["--path=openapi.json", "--config=config.json", "--output-path=client"]
        subprocess.run([*isolated_run, *generate], cwd=directory, check=True)
        key = commands.run_command("keys", "create", name="generated", role="analyst")["key"]
        client_command = ["python", __file__, str(api.client.base_url)]
        subprocess.run(
            [*isolated_run, *client_command], input=key, text=True, cwd=directory, check=True
        )


def run_workflow(url, key):
    """Import, train, create a campaign and post its outcomes, with the generated client."""
    sys.path.insert(0, "")
    from client import AuthenticatedClient, models
    from client.api.campaigns import create_campaign, get_report, get_results
    from client.api.field import approve_campaign
    from client.api.imports import import_file
    from client.api.inspections import post_inspections
    from client.api.jobs import get_job
    from client.api.models import train_model
    from client.types import File

    client = AuthenticatedClient(url, key, httpx_args={"trust_env": False})

    def call_operation(operation, *ids, **request):
        response = operation.sync(*ids, client=client, **request)
        assert response is not None
        assert not isinstance(response, models.Problem), response
        return response

    def wait_for_job(job):
        while job.status in ("queued", "running"):
            time.sleep(0.2)
            job = call_operation(get_job, job.id)
        assert job.status == "succeeded", job.error
        return job.result

    for record in ("customers", "readings", "inspections"):
        with Path(name := f"{record}.parquet").open("rb") as file:
            body = models.BodyImportFile(file=File(file, name))
            result = wait_for_job(
                call_operation(import_file, record, body=body, idempotency_key=record)
            )
        print(f"Imported {result['accepted']:,} {record}.")
    wait_for_job(
        call_operation(
            train_model, body=models.TrainingRequest(booster="catboost", resampling="none")
        )
    )
    campaign_id = wait_for_job(
        call_operation(create_campaign, body=models.CampaignRequest(size=LEAD_COUNT))
    )["campaign_id"]
    assert call_operation(approve_campaign, campaign_id).status == "approved"
    leads = call_operation(get_report, campaign_id).leads
    print(f"{len(leads)} leads. The first: {leads[0].reasons[0].text}")
    for lead in leads:
        inspection = models.Inspection(
            lead.customer_id, date.today(), "clean", utility=lead.utility
        )
        assert call_operation(post_inspections, body=inspection).customer_id == lead.customer_id
    assert call_operation(get_results, campaign_id).decided == LEAD_COUNT
    assert isinstance(get_job.sync(999, client=client), models.Problem)
    print(f"The campaign's results count all {LEAD_COUNT} outcomes.")


if __name__ == "__main__":
    if sys.argv[1:]:
        run_workflow(sys.argv[1], sys.stdin.read())
    else:
        main()
