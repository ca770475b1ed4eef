"""The `score` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from app.cli import options
from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.cli.formatting import format_job_result, format_output_notice, join_lines
from app.cli.inline_jobs import run_command_job
from app.core.file_writers import check_writable, write_table
from app.modeling.scoring.schemas import ScoreRun, ScoringJob
from app.modeling.scoring.service import export_scores


def score_customers(
    utility: options.UtilityName = "electricity",
    customers: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="A file with customer_id, and optionally as_of."),
    ] = None,
    out: options.OptionalTableOutput = None,
    as_of: options.AsOf = None,
    model_id: options.ModelId = None,
) -> CommandResult:
    """Score every customer, or those in a file."""
    check_writable(out)
    file_name = customers.name if customers else None
    request = ScoringJob(utility=utility, file_name=file_name, as_of=as_of, model_id=model_id)
    with open_command_database() as database:
        run = ScoreRun(**run_command_job(database, "scoring", request, customers))
        if out:
            with database.snapshot() as snapshot:
                write_table(out, export_scores(snapshot, run.run_id))
    text = join_lines(format_job_result(dict(run)), *run.notes, format_output_notice(out))
    return CommandResult(run, text)
