"""Schema inference: matching headers to columns, and inferring types and value formats."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count

import polars as pl

from app.core.concurrency import prefetch_items
from app.core.errors import InvalidInputError
from app.core.file_formats import MAX_SPREADSHEET_INTEGER
from app.ingestion.advice import advise_setting
from app.ingestion.mappings.schemas import DecimalMark, ImportOptions
from app.ingestion.parsing.cells import (
    NON_TEXT_NULL_TOKENS,
    is_native_number,
    normalize_text,
    nullify_tokens,
)
from app.ingestion.parsing.date_parser import DateParser, nullify_zero_dates
from app.ingestion.parsing.dates import (
    DateCandidates,
    parse_date_candidates,
    resolve_date_order,
    strip_time,
)
from app.ingestion.parsing.money import strip_currency
from app.ingestion.parsing.numbers import NumberFormats, is_number, resolve_decimal_marks
from app.ingestion.parsing.numeric_attributes import NonNumberCounter
from app.ingestion.parsing.source import Source, drop_error_rows
from app.records.common.attribute_type_changes import check_attribute_count
from app.records.common.attributes import MAX_ATTRIBUTE_COUNT, AttributeTypes, find_widest_type
from app.records.common.columns import ColumnSpec, normalize_column_name
from app.records.common.types import ROW
from models.core.types import ATTRIBUTE_PREFIX, AttributeType, Progress
from models.i18n.audience import is_console
from models.i18n.formats import format_list
from models.i18n.translation import gettext, pgettext

MAX_HEADER_LENGTH = 200
# A source of readings needs a column whose name ends in one of these.
_AMOUNT_SUFFIXES = ("consumption", "index_end", "exported")

ColumnSpecs = Mapping[str, ColumnSpec]


@dataclass(frozen=True)
class ColumnParser:
    """The settings with which one source column is parsed into the column `spec`."""

    # The name of the column in a batch.
    position: str
    # The name of the column in messages.
    label: str
    spec: ColumnSpec
    # Whether a mapping supplies the value, so that it does not make a row non-blank.
    is_constant: bool = False
    decimal_mark: DecimalMark = "."
    date_parser: DateParser = field(default_factory=DateParser)
    # Whether a cell of a numeric attribute that is not a number is stored as empty, not rejected.
    nullifies_non_numbers: bool = False
    # For the import's result.
    note: str | None = None

    @property
    def is_attribute(self) -> bool:
        """Whether this is a custom column."""
        return self.spec.name.startswith(ATTRIBUTE_PREFIX)


class MissingColumnError(InvalidInputError):
    """No header matches a required column."""


def infer_schema(
    source: Source,
    columns: ColumnSpecs,
    attribute_types: AttributeTypes | None,
    options: ImportOptions,
    progress: Progress,
) -> list[ColumnParser]:
    """Scan `source` once, and return a parser for each column to import.

    `attribute_types` has the attributes of earlier imports. If it is None, every header that is not
    in `columns` is ignored.
    """
    stored_types = attribute_types or {}
    profilers = [
        _ColumnProfiler(parser, source, stored_types, options)
        for parser in _match_headers(source, columns, stored_types)
        if attribute_types is not None or not parser.is_attribute
    ]
    for batch, fraction in prefetch_items(source.iter_batches()):
        progress(fraction, pgettext("job step", "Reading"))
        rows = drop_error_rows(batch)
        needs_more_rows = [profiler.add_batch(rows) for profiler in profilers]
        if not any(needs_more_rows):
            break

    parsers = []
    number_formats = {}
    date_candidates: dict[str, DateCandidates] = {}
    for profiler in profilers:
        if parser := profiler.build_parser():
            parsers.append((parser, profiler.date_candidates))
            if parser.spec.value_type in ("integer", "number"):
                number_formats[parser.label] = profiler.number_formats
            elif parser.spec.value_type == "date":
                # The two bounds of a range have one label.
                shared = date_candidates.setdefault(
                    parser.label, DateCandidates(options.date_format)
                )
                shared.merge(profiler.date_candidates)
    # An amount of money such as 150.000 rarely has three decimals, whatever the separator.
    has_money = any(parser.spec.is_money for parser, _ in parsers)
    decimal_marks = resolve_decimal_marks(
        number_formats,
        option=options.decimal_mark,
        prefers_point=source.prefers_decimal_point and not has_money,
    )
    date_lookups = resolve_date_order(date_candidates, options.date_order)

    resolved = []
    for parser, candidates in parsers:
        lookup = date_lookups.get(parser.label, {})
        date_parser = DateParser.build(parser.spec.name, candidates, lookup, options, columns)
        decimal_mark = decimal_marks.get(parser.label, ".")
        resolved.append(replace(parser, decimal_mark=decimal_mark, date_parser=date_parser))
    return resolved


def _make_key(header: str) -> str:
    return normalize_column_name(header) or header


def _match_headers(
    source: Source, columns: ColumnSpecs, stored_types: AttributeTypes
) -> list[ColumnParser]:
    """Match each header to one of `columns`, a stored attribute, or else a new attribute."""
    specs = {
        normalize_column_name(name): ColumnSpec(ATTRIBUTE_PREFIX + name, "text")
        for name in stored_types
    }
    specs |= {normalize_column_name(name): spec for name, spec in columns.items()}
    parsers: dict[str, ColumnParser] = {}
    for position, raw_header in enumerate(source.headers):
        header = raw_header.strip() or f"unnamed_{position + 1}"
        # polars interprets such a name as a selector of several columns.
        is_selector = header == "*" or (header.startswith("^") and header.endswith("$"))
        if len(header) > MAX_HEADER_LENGTH or "\0" in header or is_selector:
            raise InvalidInputError(
                gettext(
                    "Column {position} has an unusable name: {header!r}.",
                    position=position + 1,
                    header=header[:50],
                )
            )
        key = _make_key(header)
        label = source.labels[position]
        if key in parsers:
            # JSON has no repeated keys: these are two spellings of one field.
            if not (parsers[key].is_attribute and source.manually_formatted):
                advice = (
                    gettext("Leave all but one out in the import form.")
                    if is_console()
                    else gettext(
                        "In a mapping, select one by its position, counted from 1: columns.{name} "
                        "= POSITION.",
                        name=parsers[key].spec.name,
                    )
                )
                raise InvalidInputError(
                    gettext(
                        "The columns {label} and {other_label} are the same. {advice}",
                        label=parsers[key].label,
                        other_label=label,
                        advice=advice,
                    )
                )
            names_with_suffix = (f"{header} ({number})" for number in count(2))
            header = next(name for name in names_with_suffix if _make_key(name) not in parsers)
            key, label = _make_key(header), header
        spec = specs.get(key) or ColumnSpec(ATTRIBUTE_PREFIX + header, "text")
        parsers[key] = ColumnParser(
            str(position), label.strip() or header, spec, label in source.constant_labels
        )

    names = {parser.spec.name for parser in parsers.values()}
    missing = [name for name, spec in columns.items() if spec.required and name not in names]
    targets = (source.sum_targets.get(name, name) for name in names)
    if "consumption" in columns and not any(name.endswith(_AMOUNT_SUFFIXES) for name in targets):
        missing.append("consumption")
    if missing and source.header_is_record:
        advice = advise_setting(
            "header",
            gettext(
                "Add a header, or set `header = false` in a mapping and give each column's "
                "position, counted from 1, as in `columns.{missing} = 1`.",
                missing=missing[0],
            ),
        )
        raise MissingColumnError(
            gettext(
                "The file has no header row: its first row looks like a record. {advice}",
                advice=advice,
            ),
            headers=source.labels[:MAX_ATTRIBUTE_COUNT],
        )
    if missing:
        # Columns that are derived from others repeat their label.
        labels = list(dict.fromkeys(source.labels))
        raise MissingColumnError(
            gettext(
                "No column is named {names}. The columns are: {labels}.",
                names=format_list(missing, is_alternative=True),
                labels=", ".join(label[:50] for label in labels[:30]),
            ),
            headers=source.labels[:MAX_ATTRIBUTE_COUNT],
        )
    if new_names := names - set(columns) - {ATTRIBUTE_PREFIX + name for name in stored_types}:
        check_attribute_count(len(stored_types) + len(new_names))
    return list(parsers.values())


class _ColumnProfiler:
    """Accumulates the types, number formats and date candidates of one column's values."""

    def __init__(
        self,
        parser: ColumnParser,
        source: Source,
        stored_types: AttributeTypes,
        options: ImportOptions,
    ) -> None:
        name = parser.spec.name.removeprefix(ATTRIBUTE_PREFIX)
        self._parser = parser
        self._typed = source.typed
        self._stored_type = stored_types.get(name)
        # One number that is sent as a string must not widen a numeric attribute to text.
        self._strings_are_text = (
            source.typed and not source.manually_formatted and self._stored_type in (None, "text")
        )
        is_category = normalize_column_name(name) in map(normalize_column_name, options.categories)
        self._types: set[AttributeType] = {"text"} if is_category else set()
        self._has_values = is_category
        self._non_numbers = NonNumberCounter()
        # A request is stored exactly as it was sent, or not at all.
        self._may_nullify = options.max_rejected_share > 0
        self.number_formats = NumberFormats()
        self.date_candidates = DateCandidates(options.date_format)

    def add_batch(self, batch: pl.DataFrame) -> bool:
        """Profile this column of `batch`, and return whether further rows can change the result."""
        cells = batch[self._parser.position]
        value_type = self._parser.spec.value_type
        is_attribute = self._parser.is_attribute
        if "text" in self._types or (not is_attribute and value_type in ("text", "boolean")):
            return False
        if cells.dtype.is_numeric() and value_type != "date":
            self._has_values |= cells.count() > 0
            self._non_numbers.number_count += cells.count()
            if cells.dtype == pl.Decimal or cells.dtype in (pl.UInt64, pl.Int128):
                # Neither Int64 nor Float64 is certain to hold such a code.
                is_code = (cells.cast(pl.Float64).abs() > MAX_SPREADSHEET_INTEGER).any()
                if is_attribute and is_code:
                    self._types.add("text")
            self._types.add("integer" if cells.dtype.is_integer() else "number")
            # A later batch of a JSON file may have another dtype.
            return is_attribute
        if cells.dtype.is_temporal() and not is_attribute:
            return False
        values = batch.select(ROW, value=cells)
        if is_attribute:
            groups = values.group_by("value", maintain_order=True)
            values = groups.agg(pl.col(ROW).first(), cell_count=pl.len())
        else:
            values = values.unique("value", keep="first", maintain_order=True)
        text = normalize_text(values["value"], self._parser.label, typed=self._typed)
        self._has_values |= text.count() > 0
        if self._parser.spec.is_money:
            text = strip_currency(text)
        values = values.with_columns(
            nullify_tokens(text, NON_TEXT_NULL_TOKENS), is_native=is_native_number(values["value"])
        ).drop_nulls("value")
        if is_attribute and values.height:
            values = self._remove_non_numbers(values)
            if values.is_empty():
                return True
            value_type = self._infer_type(values, cells.dtype)
            self._types.add(value_type)
        if value_type == "date":
            self.date_candidates.add_values(values)
        elif value_type in ("integer", "number"):
            self.number_formats.add_values(values.filter(is_native=False))
        return True

    def build_parser(self) -> ColumnParser | None:
        """Return the parser with the inferred type, or None for a new attribute without values."""
        if not self._parser.is_attribute:
            return self._parser
        types = list(self._types) if self._has_values else []
        # An empty column of a stored attribute is kept, since it clears stored values.
        if self._stored_type:
            types.append(self._stored_type)
        elif not self._has_values:
            return None
        value_type = find_widest_type(types)
        parser = replace(self._parser, spec=replace(self._parser.spec, value_type=value_type))
        if value_type == "text" and self._stored_type not in (None, "text"):
            note = gettext(
                "Column {label} was stored as {stored_type}, and is now text.",
                label=parser.label,
                stored_type=self._stored_type,
            )
            return replace(parser, note=note)
        counter = self._non_numbers
        if value_type != "text" and counter.examples and counter.are_outliers and self._may_nullify:
            note = counter.format_note(parser.label)
            return replace(parser, nullifies_non_numbers=True, note=note)
        return parser

    def _remove_non_numbers(self, values: pl.DataFrame) -> pl.DataFrame:
        """Count the non-numbers in `values`, and remove them if the attribute stays numeric."""
        value = pl.col("value")
        is_numeric = is_number(value, ".") | is_number(value, ",")
        numbers = values.filter(is_numeric)
        counter = self._non_numbers
        counter.number_count += int(numbers["cell_count"].sum())
        counter.add_non_numbers(values.remove(is_numeric))
        if self._stored_type in ("integer", "number") or counter.are_outliers:
            return numbers
        # Among dates, 0 stands for none.
        if counter.number_count and nullify_zero_dates(numbers["value"]).count():
            self._types.add("text")
        return values

    def _infer_type(self, values: pl.DataFrame, dtype: pl.DataType) -> AttributeType:
        """Infer the narrowest type for `values` (`ROW`, `value`), which had `dtype` as cells."""
        text = values["value"]
        if self._strings_are_text and dtype != pl.Boolean and not values["is_native"].all():
            is_iso_format = text.str.contains(r"^\d{4}-\d\d-\d\d$").all()
            return "date" if is_iso_format and all(map(parse_date_candidates, text)) else "text"
        if text.str.contains("(?i)^(true|false)$").all():
            return "boolean"
        # A leading zero, a plus sign or over 15 digits indicates a code, which must stay text.
        if not text.str.contains(r"^(0\d|\+|-?\d{16,}$)").any():
            formats = NumberFormats()
            formats.add_values(values)
            if "invalid" not in formats.examples:
                return "number" if text.str.contains("[.,eE]").any() else "integer"
        text = nullify_zero_dates(text).drop_nulls()
        is_date_format = (
            not text.is_empty()
            and strip_time(text).equals(text)
            and text.str.contains(r"\d.*[-/. ].*[-/. ]|^\w+ \d+,").all()
        )
        return "date" if is_date_format and all(map(parse_date_candidates, text)) else "text"
