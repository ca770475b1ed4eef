"""Parsing and validation of a batch of cells into typed rows and errors."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import lru_cache, reduce

import polars as pl

from app.core.frames import keep_columns, set_columns
from app.ingestion.mappings.value_synonyms import find_exact_synonym
from app.ingestion.parsing.cells import (
    NON_TEXT_NULL_TOKENS,
    collapse_runs,
    is_native_number,
    normalize_text,
    nullify_nans,
    nullify_tokens,
)
from app.ingestion.parsing.date_parser import nullify_zero_dates
from app.ingestion.parsing.money import strip_currency
from app.ingestion.parsing.numbers import parse_numbers
from app.ingestion.parsing.numeric_attributes import CATEGORY_ADVICE
from app.ingestion.parsing.rejects import NO_REJECTS
from app.ingestion.parsing.schema_inference import ColumnParser, ColumnSpecs
from app.ingestion.parsing.source import (
    PERIOD_HEADER,
    PRESENT_FIELDS,
    ROW_ERROR,
    drop_error_rows,
    map_present_fields,
)
from app.records.common.columns import DTYPES, ColumnSpec
from app.records.common.record_type import Check
from app.records.common.types import ABSENT, ROW, join_names
from models.core.types import ATTRIBUTE_PREFIX
from models.i18n.lazy import lazy_gettext
from models.i18n.translation import gettext

MIN_DATE = date(1900, 1, 1)
_TRUE_TOKENS = "true t yes y 1 x si sí oui ja wahr vrai verdadero"
_FALSE_TOKENS = "false f no n 0 non nein falsch faux falso"
_BOOLEANS = dict.fromkeys(_TRUE_TOKENS.split(), True) | dict.fromkeys(_FALSE_TOKENS.split(), False)
_PARSE_ERROR_CAUSES = {
    "number": lazy_gettext("is not a number"),
    "integer": lazy_gettext("is not a number"),
    "date": lazy_gettext("is not a date"),
    "boolean": lazy_gettext("is not true or false"),
}
# Without a point or a sign, as in 12E45, the text may be a hexadecimal id.
_SCIENTIFIC_NOTATION_PATTERN = r"^[0-9](?:[.,][0-9]+[eE]\+?|[eE]\+)[0-9]+$"
_ROUNDED_ID_CAUSE = lazy_gettext(
    "is an id that was rounded to scientific notation, so different ids may have merged. Export "
    "the column as text"
)
# The columns that identify a record's cells in the source.
_LOCATION_COLUMNS = (ROW, PERIOD_HEADER)
_MAX_CACHED_SPEC_COUNT = 1024


def parse_rows(
    batch: pl.DataFrame, parsers: Sequence[ColumnParser], columns: ColumnSpecs, *, typed: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Parse a batch of a `Source`, and apply each column's checks. Blank rows are dropped.

    Returns:
        The valid rows, and the errors (as from `apply_checks`). The rows have `ROW`, all of
        `columns`, the attributes as text, and `PERIOD_HEADER` and `ABSENT` where they apply.
    """
    row_errors = [NO_REJECTS]
    if ROW_ERROR in batch.columns:
        row_errors.append(batch.drop_nulls(ROW_ERROR).select(row=ROW, cause=ROW_ERROR))
    batch = drop_error_rows(batch)

    inputs = {}
    values = {}
    for parser in parsers:
        name = parser.spec.name
        inputs[name], values[name] = parse_column(batch[parser.position], parser, typed)
    for parser in parsers:
        if parser.spec.name == "period_end" and "period_start" in values:
            values["period_end"] = parser.date_parser.convert_exclusive_ends(
                batch[parser.position], values["period_start"], values["period_end"]
            )
    rows = set_columns(
        keep_columns(batch, _LOCATION_COLUMNS), *(values[name].alias(name) for name in values)
    )
    if null_columns := [
        _build_null_column(columns[name]) for name in columns if name not in values
    ]:
        rows = rows.with_columns(null_columns)
    if PRESENT_FIELDS in batch.columns:
        rows = set_columns(rows, _list_absent_fields(batch, parsers))
    given_inputs = [inputs[parser.spec.name] for parser in parsers if not parser.is_constant]
    if all(cells.has_nulls() for cells in given_inputs):
        # `ROW` is never null. That term gives the result its length if `given_inputs` is empty.
        has_input = [cells.is_not_null() for cells in given_inputs]
        is_filled = rows.select(pl.any_horizontal(pl.col(ROW).is_null(), *has_input)).to_series()
        rows = rows.filter(is_filled)
        inputs = {name: cells.filter(is_filled) for name, cells in inputs.items()}

    checks: list[Check] = []
    for parser in parsers:
        name = parser.spec.name
        checks += _iter_parse_checks(parser, inputs[name], rows[name])
        checks += _select_value_checks(parser.spec, rows[name])
    labels = {parser.spec.name: parser.label for parser in parsers}
    rows, cell_errors = apply_checks(rows, checks, labels, inputs)

    attribute_texts = (
        normalize_text(rows[parser.spec.name], parser.label, typed=True)
        for parser in parsers
        if parser.is_attribute and parser.spec.value_type != "text"
    )
    errors = pl.concat([*row_errors, cell_errors], how="diagonal")
    return set_columns(rows, *attribute_texts), errors


@lru_cache(_MAX_CACHED_SPEC_COUNT)
def _build_null_column(spec: ColumnSpec) -> pl.Expr:
    return pl.lit(None, DTYPES[spec.value_type]).alias(spec.name)


def _list_absent_fields(batch: pl.DataFrame, parsers: Sequence[ColumnParser]) -> pl.Series:
    def encode_absent_names(positions: set[str]) -> str:
        return join_names(
            parser.spec.name for parser in parsers if parser.position not in positions
        )

    return map_present_fields(batch, encode_absent_names).alias(ABSENT)


def apply_checks(
    rows: pl.DataFrame,
    checks: Sequence[Check],
    labels: Mapping[str, str],
    inputs: Mapping[str, pl.Series] | None = None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Evaluate `checks` on parsed `rows`.

    `labels` and `inputs` give, by column name, the header and the unparsed cells to report.

    Returns:
        The rows that pass every check, and one error per failure (`REJECT_SCHEMA`, with
        `PERIOD_HEADER` if `rows` has it).
    """
    if not checks or rows.is_empty():
        return rows, NO_REJECTS
    # With `ROW`, a constant check gets the length of the frame.
    _, *masks = rows.select(
        ROW, *(check.fails.alias(str(index)) for index, check in enumerate(checks))
    )
    failures = [
        (check, fails.fill_null(False))
        for check, fails in zip(checks, masks, strict=True)
        if fails.any()
    ]
    if not failures:
        return rows, NO_REJECTS
    errors = [NO_REJECTS]
    # The columns that unpivoting adds share this label. Their errors name the cell's own header.
    wide_label = labels.get("consumption") or labels.get("index_end")
    for check, fails in failures:
        cells = (inputs or {}).get(check.column, rows.get_column(check.column, default=None))
        value = pl.lit(None if cells is None else cells.filter(fails)).cast(pl.String)
        if PERIOD_HEADER in rows.columns and labels.get(check.column, wide_label) == wide_label:
            label = pl.col(PERIOD_HEADER)
        else:
            label = pl.lit(labels.get(check.column, check.column))
        locations = keep_columns(rows, _LOCATION_COLUMNS).filter(fails).rename({ROW: "row"})
        errors.append(
            locations.with_columns(column=label, value=value, cause=pl.lit(str(check.cause)))
        )
    is_invalid = reduce(operator.or_, (fails for _, fails in failures))
    return rows.filter(~is_invalid), pl.concat(errors, how="diagonal")


def parse_column(
    cells: pl.Series, parser: ColumnParser, typed: bool
) -> tuple[pl.Series, pl.Series]:
    """Return the normalized input cells, and their values (null where parsing fails)."""
    inputs = _normalize_cells(cells, parser, typed)
    values = _parse_values(inputs, parser)
    if parser.decimal_mark == "," and (is_native := is_native_number(cells)).any():
        native_values = _parse_values(inputs, replace(parser, decimal_mark="."))
        values = native_values.zip_with(is_native, values)
    return inputs, values


def _normalize_cells(cells: pl.Series, parser: ColumnParser, typed: bool) -> pl.Series:
    """Nullify empty cells, and cast to text unless the dtype already matches the column's type."""
    value_type = parser.spec.value_type
    if value_type in ("integer", "number") and cells.dtype.is_numeric() and not parser.is_attribute:
        return nullify_nans(cells.cast(pl.Float64)).cast(DTYPES[value_type], strict=False)
    if value_type == "date" and cells.dtype in (pl.Date, pl.Datetime):
        return parser.date_parser.parse_temporal(cells)
    if value_type == "boolean" and cells.dtype == pl.Boolean:
        return cells
    text = normalize_text(cells, parser.label, typed=typed)
    if value_type == "text" and not parser.spec.choices:
        return text
    text = nullify_tokens(text, NON_TEXT_NULL_TOKENS)
    return nullify_zero_dates(text) if parser.date_parser.has_zero_dates else text


def _parse_values(inputs: pl.Series, parser: ColumnParser) -> pl.Series:
    if inputs.dtype != pl.String:
        return inputs
    if parser.nullifies_non_numbers:
        # A plain cast would accept `inf` and `NAN`.
        inputs = inputs.set(~inputs.str.contains(r"\d").fill_null(True), None)
    match parser.spec.value_type:
        case "number":
            text = strip_currency(inputs) if parser.spec.is_money else inputs
            return parse_numbers(text, parser.decimal_mark)
        case "integer":
            localized = parse_numbers(inputs, parser.decimal_mark).cast(pl.Int64, strict=False)
            return inputs.cast(pl.Int64, strict=False).fill_null(localized)
        case "date":
            return parser.date_parser.parse_text(inputs)
        case "boolean":
            tokens = inputs.str.to_lowercase()
            return tokens.replace_strict(_BOOLEANS, default=None, return_dtype=pl.Boolean)
    if not parser.spec.choices:
        return inputs
    choices = {choice.lower(): choice for choice in parser.spec.choices}
    lookup = {
        cell: choices.get(cell.lower().replace(" ", "_").replace("-", "_"))
        or find_exact_synonym(parser.spec.name, cell)
        for cell in collapse_runs(inputs).unique().to_list()
        if cell is not None
    }
    if all(text == choice for text, choice in lookup.items()):
        return inputs
    return inputs.replace_strict(lookup, default=None, return_dtype=pl.String)


def _iter_parse_checks(
    parser: ColumnParser, inputs: pl.Series, values: pl.Series
) -> Iterator[Check]:
    """Yield the checks for a missing required cell and for a cell that could not be parsed."""
    spec, is_attribute = parser.spec, parser.is_attribute
    if spec.required and inputs.has_nulls():
        yield Check(spec.name, pl.lit(inputs).is_null(), gettext("is empty, and it is required"))
    if not values.has_nulls():
        return
    is_unparsed = pl.lit(inputs).is_not_null() & pl.col(spec.name).is_null()
    if spec.choices:
        yield Check(
            spec.name,
            is_unparsed,
            gettext("is not one of {choices}", choices=", ".join(spec.choices)),
        )
    elif spec.value_type != "text" and not parser.nullifies_non_numbers:
        cause: str = _PARSE_ERROR_CAUSES[spec.value_type]
        if is_attribute and spec.value_type in ("integer", "number"):
            cause = gettext(
                "{cause}, unlike the attribute's other values. {category_advice}",
                cause=cause,
                category_advice=CATEGORY_ADVICE,
            )
        yield Check(spec.name, is_unparsed, cause)


def _select_value_checks(spec: ColumnSpec, values: pl.Series) -> Sequence[Check]:
    """Return the value checks of `spec`, or none if a few of `values` show that all pass."""
    checks = list_value_checks(spec) if values.count() else ()
    if checks and values.dtype == pl.String and len(runs := collapse_runs(values)) < len(values):
        fails = pl.any_horizontal(check.fails for check in checks)
        return checks if runs.to_frame().select(fails.any()).item() else ()
    return checks


@lru_cache(_MAX_CACHED_SPEC_COUNT)
def list_value_checks(spec: ColumnSpec) -> Sequence[Check]:
    """List the checks on the parsed values of the column `spec`: length, characters and range."""
    return tuple(_iter_value_checks(spec))


def _iter_value_checks(spec: ColumnSpec) -> Iterator[Check]:
    value = pl.col(spec.name)
    is_attribute = spec.name.startswith(ATTRIBUTE_PREFIX)
    if spec.name.endswith("_id") and spec.value_type == "text" and not is_attribute:
        yield Check(spec.name, value.str.contains(_SCIENTIFIC_NOTATION_PATTERN), _ROUNDED_ID_CAUSE)
    if spec.value_type == "text" and not spec.choices:
        cause = lazy_gettext("is longer than {max_length:,} characters", max_length=spec.max_length)
        yield Check(spec.name, value.str.len_chars() > spec.max_length, cause)
        yield Check(
            spec.name, value.str.contains("\0", literal=True), lazy_gettext("holds a NUL character")
        )
    if spec.value_type == "date":
        cause = lazy_gettext("is not between the years {year} and 9999", year=MIN_DATE.year)
        yield Check(spec.name, ~value.is_between(MIN_DATE, date.max), cause)
    if spec.minimum is not None and spec.maximum is not None:
        cause = lazy_gettext(
            "is not between {minimum:g} and {maximum:g}", minimum=spec.minimum, maximum=spec.maximum
        )
        yield Check(spec.name, ~value.is_between(spec.minimum, spec.maximum), cause)
    elif spec.value_type == "number":
        yield Check(spec.name, ~value.is_finite(), lazy_gettext("is not a finite number"))
