"""Creating, starting and stopping a Postgres cluster with `initdb` and `pg_ctl`."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from app.core.errors import UnavailableError

_ROLE = "meterhound"
_PORT = 5432
# After the postmaster is killed, its child processes take a moment to exit.
_MAX_START_ATTEMPTS = 10
_CONFIGURATION = f"""
listen_addresses = ''
max_connections = 200
shared_buffers = 256MB
work_mem = 32MB
max_wal_size = 2GB
jit = off
log_checkpoints = off
# A failed statement may hold customers' data.
log_min_error_statement = panic
log_error_verbosity = terse
port = {_PORT}
"""


class Cluster:
    """A cluster under `directory`, which holds `data/`, `postgres.log` and the `socket` symlink."""

    def __init__(self, directory: Path, bin_directory: Path) -> None:
        self.directory = directory
        self.bin_directory = bin_directory

    @property
    def socket_directory(self) -> Path:
        """The symlink's target. It is elsewhere, since a socket path is limited to ~100 bytes."""
        return (self.directory / "socket").readlink()

    @property
    def url(self) -> str:
        """The connection URL of the `postgres` database."""
        host = quote(str(self.socket_directory), safe="")
        return f"postgresql://{_ROLE}@/postgres?host={host}&port={_PORT}"

    def create(self) -> None:
        """Create the data directory. It is renamed into place, so a partial one is never used."""
        staging_directory = self.directory / "unfinished"
        shutil.rmtree(staging_directory, ignore_errors=True)
        if os.geteuid() == 0:
            os.chown(self.directory, *_get_unprivileged_user_ids())
        options = (f"--username={_ROLE}", "--auth=trust", "--encoding=UTF8", "--locale=C")
        # The checksum default changed in Postgres 18, and pg_upgrade needs both sides to match.
        if not self._run_program("initdb", staging_directory.name, *options, "--data-checksums"):
            raise self._build_error("could not be initialized")
        with (staging_directory / "postgresql.conf").open("a") as file:
            file.write(_CONFIGURATION)
        staging_directory.rename(self.directory / "data")

    def is_running(self) -> bool:
        """Return whether a server of this directory's owner accepts connections on the socket."""
        with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
            if self.socket_directory.lstat().st_uid == self.directory.stat().st_uid:
                probe.connect(str(self.socket_directory / f".s.PGSQL.{_PORT}"))
                return True
        return False

    def detach_foreign_server(self) -> None:
        """Remove the socket symlink unless this directory's server listens there.

        A copy of a running data directory has the original's symlink and pid file.
        """
        if self.is_running():
            if self._is_served_from_this_directory():
                return
            (self.directory / "data" / "postmaster.pid").unlink(missing_ok=True)
        (self.directory / "socket").unlink(missing_ok=True)

    def start(self) -> None:
        """Start the server unless it is running. Raise `UnavailableError` if that fails."""
        self._ensure_socket_directory()
        options = ("start", "--timeout=600", "-o", f"-k {self.socket_directory}")
        for _ in range(_MAX_START_ATTEMPTS):
            if self.is_running() or self._run_program("pg_ctl", "data", *options):
                return
            time.sleep(0.5)
        raise self._build_error("did not start")

    def stop(self) -> None:
        """Stop the server if it is running, and remove its socket directory."""
        if not (self.directory / "socket").is_symlink():
            return
        if self.is_running():
            self._run_program("pg_ctl", "data", "stop", "--mode=fast", "--timeout=600")
        shutil.rmtree(self.socket_directory, ignore_errors=True)

    def _is_served_from_this_directory(self) -> bool:
        """Return whether the server at the socket sees a new file in this data directory."""
        import psycopg  # The supervisor process does not need it.

        with (
            tempfile.NamedTemporaryFile(dir=self.directory / "data", prefix="probe-") as probe,
            psycopg.connect(self.url) as connection,
        ):
            query = "SELECT size FROM pg_stat_file(%s, true) WHERE size IS NOT NULL"
            return connection.execute(query, [Path(probe.name).name]).rowcount == 1

    def _ensure_socket_directory(self) -> None:
        """Create the socket directory with mode 0700, which is the server's only access control."""
        owner = self.directory.stat()
        with suppress(FileNotFoundError):
            existing = self.socket_directory.lstat()
            if existing.st_uid == owner.st_uid and existing.st_mode == 0o40700:
                return
        symlink = self.directory / "socket"
        symlink.unlink(missing_ok=True)
        symlink.symlink_to(f"/tmp/meterhound-{secrets.token_hex(8)}")
        self.socket_directory.mkdir(0o700)
        if os.geteuid() == 0:
            os.chown(self.socket_directory, owner.st_uid, owner.st_gid)

    def _run_program(self, program: str, data_directory_name: str, *arguments: str) -> bool:
        """Run a Postgres program as the directory's owner, and return whether it succeeded."""
        owner = self.directory.stat()
        is_root = os.geteuid() == 0
        descriptor = os.open(self.directory, os.O_RDONLY)
        # The server's user may lack permission to traverse the parent directories. An inherited
        # file descriptor gives it access to this directory and to no other.
        descriptor_path = Path(f"/proc/self/fd/{descriptor}")
        directory = descriptor_path if is_root and descriptor_path.exists() else self.directory
        command = [self.bin_directory / program, "-D", directory / data_directory_name, *arguments]
        try:
            with (self.directory / "postgres.log").open("ab") as log:
                process = subprocess.run(
                    list(map(str, command)),
                    cwd="/",
                    env={"PATH": os.defpath, "LC_ALL": "C"},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[descriptor],
                    start_new_session=True,
                    user=owner.st_uid if is_root else None,
                    group=owner.st_gid if is_root else None,
                    extra_groups=[] if is_root else None,
                )
        finally:
            os.close(descriptor)
        return process.returncode == 0

    def _build_error(self, failure: str) -> UnavailableError:
        log_path = self.directory / "postgres.log"
        tail = "\n".join(log_path.read_text(errors="replace").splitlines()[-6:])
        return UnavailableError(f"The embedded Postgres {failure}. The end of {log_path}:\n{tail}")


def _get_unprivileged_user_ids() -> tuple[int, int]:
    try:
        user = pwd.getpwnam("postgres")
    except KeyError:
        user = pwd.getpwnam("nobody")
    return user.pw_uid, user.pw_gid
