"""The rows of the speed table, and timing helpers."""

import time
from dataclasses import dataclass

TABLE_HEADER = """\
| work | Meterhound | compared with | ratio or figure | target | met? |
|---|---|---|---|---|---|"""


@dataclass(frozen=True)
class ResultRow:
    """One row of the table. `met` is None if there is no target."""

    workload: str
    measurement: str
    compared_with: str = ""
    summary: str = ""
    target: str = ""
    met: bool | None = None

    def to_markdown(self, check_target):
        """Format the row, with a verdict on its target only if `check_target`."""
        verdict = "" if self.met is None else "yes" if self.met else "**no**"
        if self.target and not check_target:
            verdict = "not at this scale"
        cells = (
            self.workload,
            self.measurement,
            self.compared_with,
            self.summary,
            self.target,
            verdict,
        )
        return f"| {' | '.join(cells)} |"


def time_call(function, *arguments, **options):
    """Call `function`, and return the elapsed seconds and its result."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def format_duration(seconds):
    """Format seconds, as milliseconds if below one."""
    return f"{1000 * seconds:.1f} ms" if seconds < 1 else f"{seconds:,.2f} s"


def build_speedup_row(workload, seconds, baseline_name, baseline_seconds, target_ratio):
    """Build a row whose target is a speedup of at least `target_ratio`."""
    comparison = f"{baseline_name}: {format_duration(baseline_seconds)}"
    ratio = baseline_seconds / seconds
    summary = f"{ratio:.2f} times as fast"
    return ResultRow(
        workload,
        format_duration(seconds),
        comparison,
        summary,
        f"≥ {target_ratio}",
        ratio >= target_ratio,
    )


def build_slowdown_row(workload, seconds, baseline_name, baseline_seconds, target_ratio):
    """Build a row whose target is at most `target_ratio` times the baseline's time."""
    comparison = f"{baseline_name}: {format_duration(baseline_seconds)}"
    ratio = seconds / baseline_seconds
    summary = f"{ratio:.2f} times as long"
    return ResultRow(
        workload,
        format_duration(seconds),
        comparison,
        summary,
        f"≤ {target_ratio}",
        ratio <= target_ratio,
    )


def build_time_limit_row(workload, seconds, limit, summary=""):
    """Build a row whose target is at most `limit` seconds."""
    return ResultRow(
        workload, format_duration(seconds), "", summary, f"≤ {limit:g} s", seconds <= limit
    )


def build_memory_row(workload, gigabytes, limit):
    """Build a row whose target is at most `limit` GB."""
    measurement = f"{gigabytes:.2f} GB"
    return ResultRow(
        f"{workload}: peak memory, Postgres aside",
        measurement,
        "",
        "",
        f"≤ {limit} GB",
        gigabytes <= limit,
    )


def check_count(label, actual, expected):
    """Raise unless the counts are equal, since a timing of incomplete work is invalid."""
    if actual != expected:
        raise RuntimeError(f"{label}: expected {expected:,}, got {actual:,}.")
