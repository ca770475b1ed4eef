"""Entry points of ingestion: importing a file, and storing the records of a request."""

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl
from pydantic_core import to_json
from sqlalchemy import Connection

from app.core.errors import InvalidInputError, MeterhoundError
from app.db.database import acquire_advisory_lock
from app.ingestion import case_lists
from app.ingestion.billing_files import check_amount_headers
from app.ingestion.file_profile import SourceOpener, profile_file
from app.ingestion.history import store_rejects
from app.ingestion.loader import ImportLoader
from app.ingestion.mapping_suggestion import suggest_mapping
from app.ingestion.mappings.column_targets import list_record_names
from app.ingestion.mappings.schemas import (
    JSON_REQUEST_OPTIONS,
    ImportOptions,
    parse_mapping,
)
from app.ingestion.parsing.schema_inference import MissingColumnError
from app.ingestion.parsing.source import Source, build_source
from app.ingestion.record_detection import check_record_type
from app.ingestion.rejected_rows import RejectedRowSpool, restore_original_source
from app.ingestion.repeated_files import RepeatedFileCache
from app.ingestion.schemas import ImportRequest, ImportResult
from app.ingestion.transforms.column_mapping import apply_column_mapping, find_foreign_positions
from app.ingestion.transforms.layout_detection import apply_known_layout, format_layout_advice
from app.platform.jobs.context import JobContext
from app.records.common.columns import RecordModel
from app.records.common.record_type import RecordType
from app.records.common.types import RecordName
from app.records.registry import RECORD_TYPES
from models.core.types import Progress, scale_progress
from models.i18n.translation import gettext, pgettext


def import_file(context: JobContext, request: ImportRequest) -> ImportResult:
    """Import the job's file as one import. A dry run does the same work, and rolls it back."""
    # Serialize file imports: two that add the same new customers would deadlock.
    acquire_advisory_lock(context.connection, "imports")
    with context.connection.begin_nested() as savepoint:
        path = context.fetch_file()
        open_source = partial(_open_source, path, request.file_name)
        profile = None
        if request.propose:
            context.progress(0, pgettext("job step", "Reading"))
            profile = profile_file(request, open_source)
            proposal = {"record": profile.record, "mapping": parse_mapping(profile.mapping)}
            request = request.model_copy(update=proposal)
        digest = _hash_file_import(path, request)
        repeated_files = RepeatedFileCache(context.connection, request, digest)
        if repeat_result := repeated_files.record_repeat():
            return repeat_result
        try:
            result = _load_file(context, request, digest, open_source)
        except MeterhoundError as error:
            if profile:
                error.extensions["profile"] = profile.model_dump(mode="json")
            raise
        repeated_files.store_result(result)
        result.profile = profile
        if request.dry_run:
            savepoint.rollback()
    return result


def store_records(
    connection: Connection,
    record_name: RecordName,
    records: RecordModel | Sequence[RecordModel],
    *,
    replace: bool = False,
    update: bool = False,
    actor: str | None = None,
) -> ImportResult:
    """Store all of `records` as one import, or raise. See `WriteContext` for the options."""
    record_type = RECORD_TYPES[record_name]
    objects = [
        record.dump_stated_fields() if record_type.merges_columns else record.dump_non_null_fields()
        for record in ([records] if isinstance(records, RecordModel) else records)
    ]
    if not objects:
        return ImportResult(record=record_name)
    if {} in objects:
        raise InvalidInputError(
            gettext("Nothing was stored. Row {index} is empty.", index=objects.index({}) + 1)
        )
    loader = ImportLoader(connection, replace=replace, update=update, actor=actor)
    # A single record gets no digest: it states the current value, which may equal an earlier one.
    if len(objects) > 1:
        loader.digest = hashlib.sha256(to_json([record_name, replace, update, objects])).hexdigest()
    loader.load_source(record_type, build_source(objects), JSON_REQUEST_OPTIONS)
    return loader.finish(record_name)


def _hash_file_import(path: Path, request: ImportRequest) -> str:
    """Return the SHA-256 of the file's content and of the options that affect what is stored."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    options = request.model_dump_json(
        exclude={"file_name", "dry_run", "propose"}, exclude_defaults=True
    )
    digest.update(options.encode())
    return digest.hexdigest()


@contextmanager
def _open_source(
    path: Path, file_name: str, name: RecordName | None, options: ImportOptions
) -> Iterator[tuple[Source, ImportOptions]]:
    """Open the file for the record type `name`, or for any record type if that is None."""
    # The readers are imported here, since their libraries load slowly.
    from app.ingestion.readers.dispatch import open_file

    record_types = [RECORD_TYPES[name]] if name else RECORD_TYPES.values()
    columns = [column for record_type in record_types for column in record_type.columns]
    with open_file(path, file_name, columns, options, name or "") as source:
        yield restore_original_source(source, options)


def _load_file(
    context: JobContext, request: ImportRequest, digest: str, open_source: SourceOpener
) -> ImportResult:
    """Load each record type of the file, and store the rejects, also if there are too many."""
    with tempfile.TemporaryDirectory(prefix="meterhound-rejects-") as directory:
        spool = RejectedRowSpool(Path(directory))

        def add_rejects(import_id: int, rejects: pl.DataFrame) -> None:
            store_rejects(context.database, import_id, rejects)
            spool.add_rejects(rejects)

        loader = ImportLoader(
            context.connection,
            request.file_name,
            add_rejects,
            with_preview=request.dry_run,
            replace=request.replace,
            update=request.update,
            digest=digest,
        )
        # The record type of each distinct table (sheet or archive member) that has rejects.
        rejecting_tables: dict[str, RecordName] = {}

        def store_rejected_rows() -> None:
            if len(rejecting_tables) != 1:
                return
            [name] = rejecting_tables.values()
            with open_source(name, request.mapping.resolve_options(name)) as (source, options):
                options = apply_known_layout(source, options, name)
                for chunk in spool.iter_chunks(source, RECORD_TYPES[name], options, loader.parsers):
                    context.progress(1, gettext("Storing the rejected rows"))
                    store_rejects(context.database, loader.import_id, chunk)

        names = list_record_names(request.record, request.mapping)
        try:
            for index, name in enumerate(names):
                progress = scale_progress(
                    context.progress, index / len(names), (index + 1) / len(names)
                )
                previous_reject_count = spool.reject_count
                with open_source(name, request.mapping.resolve_options(name)) as (source, options):
                    try:
                        if request.record == "cases":
                            _load_cases(context, loader, source, options, progress)
                        else:
                            record_type = RECORD_TYPES[name]
                            _load_records(loader, request, record_type, source, options, progress)
                    finally:
                        if spool.reject_count > previous_reject_count:
                            table_key = repr((source.headers, source.format_details))
                            rejecting_tables[table_key] = name
        except MeterhoundError as error:
            if "import_id" in error.extensions:
                store_rejected_rows()
            raise
        store_rejected_rows()
    return loader.finish(request.record)


def _load_records(
    loader: ImportLoader,
    request: ImportRequest,
    record_type: RecordType,
    source: Source,
    options: ImportOptions,
    progress: Progress,
) -> None:
    """Load one record type. If a column is missing, a dry run retries with a suggested mapping."""
    is_combined = request.record == "all" or len(request.mapping.sections) > 1
    foreign_positions = None
    if is_combined:
        foreign_positions = find_foreign_positions(source, record_type.name, request.mapping)
    options = apply_known_layout(source, options, record_type.name)
    suggestion = None
    if request.dry_run and not is_combined and not request.propose:
        suggestion = suggest_mapping(source, record_type, options)
    try:
        mapped = apply_column_mapping(
            source, record_type, options, foreign_positions, update=request.update
        )
        if not is_combined:
            check_record_type(mapped.headers, record_type)
        if request.update and record_type.name == "inspections":
            check_amount_headers(loader.connection, mapped.headers)
        result = loader.load_source(record_type, mapped.with_cached_batch(), options, progress)
    except MissingColumnError as error:
        if record_type.name == "readings" and (advice := format_layout_advice(source, options)):
            error = MissingColumnError(f"{error} {advice}", **error.extensions)
        if request.propose:
            raise error from None
        if not suggestion:
            raise _add_suggestion(error, suggest_mapping(source, record_type, options)) from None
        try:
            options = parse_mapping(suggestion).resolve_options(record_type.name)
            options = apply_known_layout(source, options, record_type.name)
            mapped = apply_column_mapping(source, record_type, options, update=request.update)
            result = loader.load_source(record_type, mapped, options, progress)
        except InvalidInputError as retry_error:
            raise _add_suggestion(retry_error, suggestion) from error
        result.notes.append(
            gettext(
                "{error} These figures are for the proposed mapping: check it, and pass it.",
                error=error,
            )
        )
    except InvalidInputError as error:
        # Too many rows were rejected, perhaps for values that the vocabulary can translate.
        if "rejects" not in error.extensions or is_combined or request.propose:
            raise
        raise _add_suggestion(error, suggest_mapping(source, record_type, options)) from None
    result.proposed_mapping = suggestion


def _add_suggestion(error: InvalidInputError, suggestion: str | None) -> InvalidInputError:
    if not suggestion:
        return error
    advice = gettext("A mapping to start from. Check it, save it, and pass it with the file:")
    message = f"{error}\n\n{advice}\n\n{suggestion}"
    return InvalidInputError(message, **error.extensions, proposed_mapping=suggestion)


def _load_cases(
    context: JobContext,
    loader: ImportLoader,
    source: Source,
    options: ImportOptions,
    progress: Progress,
) -> None:
    """Load a case list as inspections, followed by any presumed clean ones."""
    from app.records.default_as_of import get_default_as_of
    from app.records.snapshot import CustomerSnapshot

    record_type = RECORD_TYPES["inspections"]
    notes = []
    source, options = case_lists.convert_to_inspections(context.connection, source, options)
    if not case_lists.has_inspection_dates(source, options):
        # Validate the constants as part of a placeholder inspection, to obtain the utility.
        placeholder = {"customer_id": "-", "inspected_on": "2000-01-01", **options.constants}
        inspection = record_type.model.model_validate(placeholder)
        utility = inspection.dump_non_null_fields().get("utility", "electricity")
        day = get_default_as_of(CustomerSnapshot(context.database, context.connection, utility))
        options.constants["inspected_on"] = day
        notes.append(case_lists.format_undated_note(day))
    mapped = apply_column_mapping(source, record_type, options)
    result = loader.load_source(record_type, mapped, options, progress)
    result.notes += notes
    if options.others == "clean":
        presumed = case_lists.build_presumed_clean_source(context.connection, loader.import_id)
        result = loader.load_source(record_type, presumed, ImportOptions())
        result.notes.append(gettext("These are the other customers, presumed clean."))
