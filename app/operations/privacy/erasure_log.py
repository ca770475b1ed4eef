"""Export of the erasure log to a file, and the queries that replay such a file."""

import os
from collections.abc import Sequence
from pathlib import Path

import polars as pl
from pydantic import ValidationError
from sqlalchemy import Connection, literal, select

from app.core.error_translation import translate_validation_errors
from app.core.errors import InvalidInputError
from app.core.file_writers import open_atomic
from app.db.batch_insert import build_insert_statement
from app.db.dataframes import build_in_clause
from app.operations.privacy.schemas import ErasureLog, LogEntry
from app.records.common.tables import customer_numbers
from app.records.erasures.service import build_id_hash
from app.records.erasures.tables import erasures


def find_new_entries(connection: Connection, entries: Sequence[LogEntry]) -> list[LogEntry]:
    """Return those of `entries` that this database has not applied."""
    applied_ids = set(connection.scalars(select(erasures.c.id)))
    return [entry for entry in entries if entry.id not in applied_ids]


def store_entries(connection: Connection, entries: Sequence[LogEntry]) -> None:
    """Insert `entries`, skipping those that are already stored."""
    statement = build_insert_statement(erasures, LogEntry.model_fields).on_conflict_do_nothing()
    connection.execute(statement, {"rows": entries})


def find_customer_numbers(connection: Connection, entries: Sequence[LogEntry]) -> list[int]:
    """Return the numbers of the stored customers whose id matches any of `entries`."""
    id_hashes = pl.Series([entry.id_hash for entry in entries], dtype=pl.String)
    customer_nos: set[int] = set()
    for hash_key in {entry.hash_key for entry in entries}:
        id_hash = build_id_hash(literal(hash_key), customer_numbers.c.customer_id)
        matching = select(customer_numbers.c.customer_no).where(build_in_clause(id_hash, id_hashes))
        customer_nos.update(connection.scalars(matching))
    return sorted(customer_nos)


def export_log(snapshot: Connection, path: Path) -> int:
    """Write every entry to `path`, readable by its owner only. Return the entry count."""
    rows = snapshot.execute(select(erasures).order_by(erasures.c.id)).mappings()
    log = ErasureLog(erasure_log_version=1, entries=[LogEntry(**row) for row in rows])
    with open_atomic(path, private=True) as file:
        file.write(log.model_dump_json(indent=1).encode())
        file.flush()
        os.fsync(file.fileno())
    return len(log.entries)


def read_log(path: Path) -> list[LogEntry]:
    """Parse a file that `export_log` wrote, or raise `InvalidInputError`."""
    try:
        return ErasureLog.model_validate_json(path.read_bytes()).entries
    except ValidationError as error:
        raise InvalidInputError(
            f"{path} is not a file of `meterhound customer export-erasures`. "
            f"{translate_validation_errors(error.errors())}"
        ) from error
