"""Reading the rows of a `pg_dump` archive from the script that `pg_restore` prints.

The script is parsed, not executed, so its schema names, owners and extensions do not matter.
"""

import re
import subprocess
import tempfile
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from app.core.errors import InvalidInputError
from app.operations.backups.programs import check_exit_status
from app.platform.jobs import queue

_IDENTIFIER = r'(?:"(?:[^"]|"")+"|\w+)'
_RELATION = rf"(?P<schema>{_IDENTIFIER})\.(?P<name>{_IDENTIFIER})"
_COPY = re.compile(rf"COPY {_RELATION} (?P<columns>.*) FROM stdin;")
_SETVAL = re.compile(
    rf"SELECT pg_catalog\.setval\('{_RELATION}', (?P<value>-?\d+), (?P<is_called>true|false)\);"
)
_ENCODING = re.compile(r"SET client_encoding = '(\w+)';")
_END_OF_ROWS = b"\\.\n"
# Another application in the same database may have an `alembic_version` too.
_MARKER_TABLE = re.compile(r"^\d+; \d+ \d+ TABLE DATA (.+) customer_numbers ", re.MULTILINE)
_RELATION_KIND = "(?:TABLE|VIEW|MATERIALIZED VIEW|FOREIGN TABLE)"

# The schema and the name. The schema is None for Meterhound's own, whatever its name.
Relation = tuple[str | None, str]


@dataclass(frozen=True)
class TableData:
    """The rows of one table in an archive."""

    relation: Relation
    columns: list[str]
    encoding: str
    # In the text format of COPY. They can be read until the next item is requested.
    rows: Iterator[bytes]


@dataclass(frozen=True)
class SequenceValue:
    """The state of one sequence in an archive, as the arguments of `setval`."""

    relation: Relation
    value: int
    is_called: bool


class Archive:
    """A backup file. `InvalidInputError` is raised if it does not hold one installation."""

    def __init__(self, pg_restore: Path, path: Path) -> None:
        self._pg_restore = pg_restore
        self._path = path
        self._contents = b"".join(self._stream_output("--list")).decode(errors="replace")
        schemas = _MARKER_TABLE.findall(self._contents)
        if len(schemas) > 1:
            raise InvalidInputError(
                f"{path} has Meterhound's tables in several schemas: {', '.join(schemas)}."
            )
        revisions = list(self._read_revisions(schemas[0])) if schemas else []
        if len(revisions) != 1:
            raise InvalidInputError(f"{path} is not a backup of Meterhound.")
        self._schema = schemas[0]
        self.revision = revisions[0]

    def read_data(self) -> Generator[TableData | SequenceValue]:
        """Yield the tables and sequences of Meterhound's schema and of the job queue."""
        return self._parse_script(f"--schema={self._schema}", f"--schema={queue.SCHEMA}")

    def list_other_relations(self, restored: set[Relation]) -> list[str]:
        """Return the qualified names of the archive's tables and views not among `restored`."""
        # An entry is the schema, the name and the owner, unquoted and separated by spaces.
        pattern = rf"^\d+; 1259 \d+ {_RELATION_KIND} ({re.escape(self._schema)}|\S+) (\S+)"
        relations = set(re.findall(pattern, self._contents, re.MULTILINE))
        relations -= {(schema or self._schema, name) for schema, name in restored}
        return sorted(".".join(relation) for relation in relations)

    def _read_revisions(self, schema: str) -> Iterator[str]:
        for item in self._parse_script(f"--schema={schema}", "--table=alembic_version"):
            if isinstance(item, TableData):
                yield from (row.decode().strip() for row in item.rows)

    def _parse_script(self, *selection: str) -> Generator[TableData | SequenceValue]:
        encoding = "UTF8"
        with closing(self._stream_output("--data-only", "--file=-", *selection)) as lines:
            for line in lines:
                statement = line.decode(errors="replace")
                if match := _ENCODING.match(statement):
                    encoding = match[1]
                elif match := _SETVAL.match(statement):
                    is_called = match["is_called"] == "true"
                    yield SequenceValue(_get_relation(match), int(match["value"]), is_called)
                elif match := _COPY.match(statement):
                    columns = [_unquote(name) for name in re.findall(_IDENTIFIER, match["columns"])]
                    rows = takewhile(lambda row: row != _END_OF_ROWS, lines)
                    yield TableData(_get_relation(match), columns, encoding, rows)
                    # Unread rows must not be parsed as statements.
                    for _ in rows:
                        pass

    def _stream_output(self, *options: str) -> Generator[bytes]:
        """Yield the lines that `pg_restore` prints, and raise at their end if it failed."""
        command = [str(self._pg_restore), *options, str(self._path.resolve())]
        with tempfile.TemporaryFile() as stderr:
            with subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr
            ) as process:
                yield from process.stdout or ()
            stderr.seek(0)
            check_exit_status(self._pg_restore, process.returncode, stderr.read())


def _get_relation(match: re.Match[str]) -> Relation:
    is_queue = _unquote(match["schema"]) == queue.SCHEMA
    return queue.SCHEMA if is_queue else None, _unquote(match["name"])


def _unquote(identifier: str) -> str:
    return identifier[1:-1].replace('""', '"') if identifier.startswith('"') else identifier
