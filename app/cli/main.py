"""The entry point of `meterhound`.

Nothing that this module imports may load a numeric library: `tune_process` has to run first.
"""

import signal
from typing import Annotated

import typer

from app.cli.lazy_group import LazyGroup
from app.core.process_tuning import tune_process

cli = typer.Typer(
    cls=LazyGroup,
    help="Tells a utility which customers to inspect for non-technical losses, and why.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(version("meterhound"))
        raise typer.Exit


@cli.callback()
def _declare_root_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command named in `sys.argv`."""
    # SIGTERM unwinds the stack as Ctrl-C does, so that the embedded Postgres stops too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tune_process()
    cli(prog_name="meterhound")
