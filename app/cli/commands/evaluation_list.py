"""The `evaluations list` command."""

from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.cli.formatting import format_table
from app.reporting.evaluations import service
from app.reporting.evaluations.schemas import EvaluationFilter


def list_evaluations(limit: int = 100) -> CommandResult:
    """List evaluations with their verdicts, newest first."""
    with open_command_transaction() as connection:
        evaluations = service.list_evaluations(connection, EvaluationFilter(limit=limit)).items
    rows = [row | {"verdict": row["verdict"]["headline"]} for row in evaluations]
    columns = ["id", "utility", "created_at", "verdict"]
    return CommandResult(evaluations, format_table(rows, columns))
