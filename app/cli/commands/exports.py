"""The `export` command."""

from typing import Annotated, Literal

from typer import Option

from app.cli import options
from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.core.errors import InvalidInputError
from app.core.file_writers import write_table
from app.records.common.types import ExportableName
from app.records.exports import service
from models.core.types import Utility


def export_records(
    record: Literal[ExportableName, "features", "shap"],
    out: options.TableOutput,
    history: Annotated[bool, Option("--history", help="Include superseded versions.")] = False,
    utility: Annotated[
        Utility | None, Option(help="For features and shap. If omitted, electricity.")
    ] = None,
    as_of: options.AsOf = None,
    model_id: options.ModelId = None,
) -> CommandResult:
    """Write records, the monthly consumption, or a model's features or SHAP values to a file."""
    scoring = {"utility": utility, "as_of": as_of, "model_id": model_id}
    scoring = {name: value for name, value in scoring.items() if value is not None}
    with open_command_database() as database, database.snapshot() as snapshot:
        if record == "features" or record == "shap":
            # These load the scoring kernels, which other exports do not need.
            from app.modeling.scoring.exports import export_model_rows
            from app.modeling.scoring.schemas import ScoringOptions

            if history:
                raise InvalidInputError(f"--history applies to stored records, not to {record}.")
            batches = export_model_rows(database, snapshot, record, ScoringOptions(**scoring))
        elif scoring:
            raise InvalidInputError(
                f"--utility, --as-of and --model apply to features and shap, not to {record}."
            )
        else:
            batches = service.export_records(snapshot, record, history=history)
        row_count = write_table(out, batches)
    return CommandResult(
        {"record": record, "rows": row_count, "out": out}, f"Wrote {row_count:,} rows to {out}."
    )
