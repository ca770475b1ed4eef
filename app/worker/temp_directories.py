"""Temporary directories of job processes. They hold customer data, and survive a SIGKILL."""

import fcntl
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

DIRECTORY_PREFIX = "meterhound-worker-"


@cache
def use_process_directory() -> None:
    """Point `tempfile` at a new directory that stays locked until this process exits."""
    directory = Path(tempfile.mkdtemp(prefix="meterhound-new-"))
    fcntl.flock(os.open(directory, os.O_RDONLY), fcntl.LOCK_EX)
    # Renamed after locking, or `remove_orphaned_directories` could remove it in between.
    final_path = directory.with_name(directory.name.replace("meterhound-new-", DIRECTORY_PREFIX))
    tempfile.tempdir = str(directory.rename(final_path))


def remove_orphaned_directories() -> None:
    """Remove the temporary directories of processes that have exited."""
    for directory in Path(tempfile.gettempdir()).glob(f"{DIRECTORY_PREFIX}*"):
        with suppress(OSError):
            descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(directory)
            finally:
                os.close(descriptor)
