"""The public interface as JSON, for comparison with a release's snapshot."""

from typer.main import get_command

from app.cli.main import cli
from tests.app.openapi import list_operations


def list_operation_ids():
    """Return each OpenAPI operation id, keyed by method and path template."""
    return {route: operation["operationId"] for route, operation in list_operations().items()}


def list_commands():
    """Return each command's positional arguments and options, keyed by its full name."""
    return dict(_walk_commands(get_command(cli), "meterhound"))


def _walk_commands(command, name):
    parameters = {"argument": [], "option": []}
    for parameter in command.params:
        parameters[parameter.param_type_name] += [*parameter.opts, *parameter.secondary_opts]
    yield name, {"arguments": parameters["argument"], "options": parameters["option"]}
    for subcommand_name, subcommand in getattr(command, "commands", {}).items():
        yield from _walk_commands(subcommand, f"{name} {subcommand_name}")
