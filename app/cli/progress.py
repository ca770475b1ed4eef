"""Progress output on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from models.core.types import Progress


@contextmanager
def display_progress() -> Iterator[Progress]:
    """Yield a callback that draws a bar on a terminal, and otherwise prints a line per step."""
    if not sys.stderr.isatty():
        printed_steps: set[str] = set()

        def print_step(fraction: float, step: str) -> None:
            if step and step not in printed_steps:
                printed_steps.add(step)
                print(f"[{fraction:4.0%}] {step}", file=sys.stderr)

        yield print_step
        return
    # Only a terminal needs rich, which is slow to import.
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn())
    with progress.Progress(
        *columns, "{task.description}", console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda fraction, step: bar.update(task, completed=fraction, description=step)
