"""The `jobs list` and `jobs cancel` commands."""

from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.cli.formatting import format_table
from app.platform.jobs import service
from app.platform.jobs.schemas import Job, JobFilter


def list_jobs(limit: int = 20) -> CommandResult:
    """List jobs, newest first."""
    with open_command_transaction() as connection:
        jobs = [Job(**row) for row in service.list_jobs(connection, JobFilter(limit=limit)).items]
    columns = ["id", "kind", "status", "progress", "step", "created_at"]
    return CommandResult(jobs, format_table(jobs, columns))


def cancel_job(job_id: int) -> CommandResult:
    """Stop a job at its next step. It stores nothing."""
    with open_command_transaction() as connection:
        job = service.cancel_job(connection, job_id)
    return CommandResult(job, f"Job {job_id} is cancelled.")
