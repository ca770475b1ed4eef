"""The `schedules run` command."""

from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.cli.formatting import format_job_result
from app.cli.inline_jobs import run_command_job
from app.operations.schedules.service import get_job_request, get_schedule


def run_schedule(name: str) -> CommandResult:
    """Run a schedule's job now."""
    with open_command_database() as database:
        with database.snapshot() as snapshot:
            schedule = get_schedule(snapshot, name)
        result = run_command_job(database, schedule.kind, get_job_request(schedule), schedule=name)
    return CommandResult(result, format_job_result(result))
