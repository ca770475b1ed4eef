"""The `demo` command, and the demo database that `serve --demo` shares."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from app.campaigns.lifecycle import close_campaign
from app.campaigns.schemas import CampaignFilter, CampaignRequest
from app.campaigns.service import list_campaigns
from app.cli.commands.campaign_report import build_report_result
from app.cli.commands.models import format_model
from app.cli.commands.simulate import DEFAULT_CUSTOMER_COUNT, DEFAULT_MONTH_COUNT, DEFAULT_SEED
from app.cli.execution import CommandResult
from app.cli.formatting import join_lines
from app.cli.inline_jobs import run_command_job
from app.core.file_writers import check_writable
from app.core.settings import Settings
from app.db.database import Database, acquire_advisory_lock
from app.db.migrations import open_database
from app.ingestion.schemas import ImportRequest
from app.modeling.training import registry
from app.modeling.training.schemas import TrainingRequest
from app.operations.simulation import write_simulation
from app.platform.auth.schemas import ApiKeyRequest
from app.platform.auth.service import create_key
from app.platform.sessions.service import create_sign_in_link
from app.records.common.types import RecordName
from app.reporting.campaign_reports.export import REPORT_EXTENSIONS
from app.worker.runner import run_job_inline

_LEAD_COUNT = 100
_IMPORTED_RECORDS: tuple[RecordName, ...] = ("customers", "readings", "inspections")


def run_demo(
    out: Annotated[Path, Option(dir_okay=False)] = Path("demo-campaign.csv"),
) -> CommandResult:
    """Import a simulated utility into a separate database, train, and create a campaign."""
    check_writable(out, REPORT_EXTENSIONS)
    with open_demo_database() as database:
        _close_demo_campaigns(database)
        request = CampaignRequest(size=_LEAD_COUNT, name="demo")
        campaign = run_command_job(database, "campaign", request)
        report = build_report_result(database, campaign["id"], out)
        with database.snapshot() as snapshot:
            model = registry.get_model(snapshot, campaign["model_id"])
    text = join_lines("All of this is simulated.\n", format_model(model), "", report.text)
    return CommandResult(report.document, text)


@contextmanager
def open_demo_database() -> Iterator[Database]:
    """Open the demo's database. On first use, import simulated data and train a model."""
    with open_database(Settings().for_demo()) as database:
        with database.transaction() as connection:
            acquire_advisory_lock(connection, "demo")
            if registry.get_active_model_id(connection, "electricity") is None:
                _import_simulation(database)
                echo("Training.", err=True)
                run_command_job(database, "training", TrainingRequest())
        yield database


def create_demo_credentials(database: Database, url: str) -> dict[str, str]:
    """Create an admin `key`, and a `link` that signs a browser in with it."""
    with database.transaction() as connection:
        key = create_key(connection, ApiKeyRequest(name="demo", role="admin"))
        return {"key": key.key, "link": create_sign_in_link(connection, key.id, url).link}


def _close_demo_campaigns(database: Database) -> None:
    """Close the drafts of earlier demo runs, which would make the top leads ineligible."""
    with database.transaction() as connection:
        for campaign in list_campaigns(connection, CampaignFilter()).items:
            if campaign["name"] == "demo" and campaign["status"] == "draft":
                close_campaign(connection, campaign["id"])


def _import_simulation(database: Database) -> None:
    message = f"Simulating {DEFAULT_CUSTOMER_COUNT:,} customers over {DEFAULT_MONTH_COUNT} months."
    echo(message, err=True)
    with tempfile.TemporaryDirectory(prefix="meterhound-demo-") as directory:
        write_simulation(Path(directory), DEFAULT_CUSTOMER_COUNT, DEFAULT_MONTH_COUNT, DEFAULT_SEED)
        for record in _IMPORTED_RECORDS:
            file = Path(directory, f"{record}.parquet")
            request = ImportRequest(record=record, file_name=file.name)
            run_job_inline(database, Settings(), "import", request, file=file)
