"""The running command's audit entry, which `app.cli.database` writes at most once."""

import getpass
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal

# When a command is audited. "with_out" means only if it writes a file with `--out`.
type AuditPolicy = Literal["always", "with_out", "never"]


@dataclass(frozen=True)
class CommandInvocation:
    """A command's full name, and its arguments by parameter name."""

    action: str
    arguments: Mapping[str, Any]


# The running command, if its policy calls for an audit entry and none has been written yet.
unaudited_invocation: ContextVar[CommandInvocation | None] = ContextVar(
    "unaudited_invocation", default=None
)


@contextmanager
def open_audit_scope(
    policy: AuditPolicy, action: str, arguments: Mapping[str, Any]
) -> Iterator[None]:
    """Set `unaudited_invocation` for the duration of a command, according to `policy`."""
    is_audited = policy == "always" or (policy == "with_out" and arguments["out"] is not None)
    token = unaudited_invocation.set(CommandInvocation(action, arguments) if is_audited else None)
    try:
        yield
    finally:
        unaudited_invocation.reset(token)


def get_system_user() -> str:
    """Return the name of the user who runs the command, looking through `sudo`."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except KeyError, OSError:
        # A container may run under a uid that has no passwd entry.
        return f"uid {os.getuid()}"
