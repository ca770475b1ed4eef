"""The `mappings` commands."""

from app.cli import options
from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.cli.formatting import join_lines
from app.ingestion.mappings import storage


def save_mapping(name: str, file: options.InputFile) -> CommandResult:
    """Save a TOML file under a name, for `import --mapping NAME`."""
    with open_command_transaction() as connection:
        mapping = storage.save_mapping(connection, name, file.read_text("utf-8"))
    return CommandResult(mapping, f"Saved {name!r}.")


def list_mappings() -> CommandResult:
    """Print every saved mapping."""
    with open_command_transaction() as connection:
        mappings = storage.list_mappings(connection)
    text = join_lines(*(f"# {mapping.name}\n{mapping.toml}" for mapping in mappings))
    return CommandResult(mappings, text)


def remove_mapping(name: str) -> CommandResult:
    """Remove a saved mapping."""
    with open_command_transaction() as connection:
        storage.remove_mapping(connection, name)
    return CommandResult({"removed": name}, f"Removed {name!r}.")
