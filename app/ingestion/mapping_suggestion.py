"""Suggesting a mapping for non-standard headers. A user reviews it before it is applied."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import polars as pl
import tomli_w

from app.ingestion.mappings.schemas import ImportOptions
from app.ingestion.mappings.synonyms import (
    find_header_unit,
    match_standard_columns,
    tokenize_header,
)
from app.ingestion.mappings.value_synonyms import suggest_value
from app.ingestion.parsing.cells import normalize_text
from app.ingestion.parsing.source import Source
from app.ingestion.transforms.unpivot import find_period_headers
from app.ingestion.transforms.wide_columns import list_wide_names, starts_with_dates
from app.ingestion.unknown_values import (
    MAX_UNKNOWN_VALUE_COUNT,
    find_unknown_values,
    suggest_translations,
)
from app.records.common.columns import normalize_column_name
from app.records.common.record_type import RecordType

# Fewer numbered columns are more likely to be tariff bands than months.
MIN_PERIOD_COLUMN_COUNT = 6
# A header with such a token is about a column, or is another quantity, as in `Precio kWh`.
_OTHER_QUANTITY_PATTERN = re.compile(
    r"rea[ck]?t+iv|blind|demand|poten|power|max|preci|preco|preis|prezz|pri[cx]|cost|custo$|importe"
    r"|valor|tipo|type|export|inje|genera|gera|medi[ao]$|average|an+ual|previ"
)
_TARIFF_BAND_PATTERN = re.compile(
    r"p\d|punta|llano|valle|ponta|fora|cheias?|vazio|super|intermediari[oa]|reservado"
    r"|off|peak|ht|nt"
)


def suggest_mapping(source: Source, record_type: RecordType, options: ImportOptions) -> str | None:
    """Return the TOML of `options` with suggested columns and values, or None if none."""
    assigned = (*record_type.columns, *options.list_mapped_headers(), *options.ignore)
    assigned_names = set(map(normalize_column_name, assigned))
    free_headers = [
        header for header in source.headers if normalize_column_name(header) not in assigned_names
    ]
    missing_columns = _list_missing_columns(source, record_type, options)
    # The keys are those of `ImportOptions`.
    suggestion: dict[str, Any] = {"columns": {}}
    if "consumption" in missing_columns:
        _suggest_numbered_columns(suggestion, free_headers)
    has_header = any(source.headers) and not source.header_is_record
    has_row_per_customer = "wide_columns" in suggestion or "period_end" not in missing_columns

    for name in missing_columns:
        candidates = _filter_synonyms(free_headers, name)
        # With one row per customer, a first column of unique values is the id.
        if name == "customer_id" and not candidates and has_row_per_customer and has_header:
            candidates = [
                header
                for header in free_headers[:1]
                if header == source.headers[0] and _sample_cells(source, header).is_unique().all()
            ]
        if name == "consumption" and not candidates:
            _suggest_tariff_bands(suggestion, free_headers)
        if candidates and name not in suggestion["columns"]:
            header = min(candidates, key=_rank_header)
            if _try_assign_header(suggestion, name, header, _sample_cells(source, header)):
                free_headers.remove(header)
    lacks_date = "period_end" in missing_columns and "period_end" not in suggestion["columns"]
    if lacks_date and "customer_id" in list_wide_names(options) and starts_with_dates(source):
        suggestion["columns"]["period_end"] = source.column_names[0]
    _suggest_by_keyword(suggestion, source, record_type, missing_columns, free_headers)

    settings = options.model_dump(mode="json", exclude_defaults=True)
    if "utility" in missing_columns and _has_volume_and_energy(source, suggestion["columns"]):
        settings.setdefault("constants", {})["utility"] = "gas"
    has_new_columns = bool(suggestion["columns"])
    suggestion["columns"] |= settings.pop("columns", {})
    settings = suggestion | settings
    suggested_options = ImportOptions(**settings)
    unknown_values = find_unknown_values(source, record_type, suggested_options)
    translations = suggest_translations(unknown_values, suggested_options)
    if not has_new_columns and not translations:
        return None
    for name, table in translations.items():
        settings.setdefault("values", {}).setdefault(name, {}).update(table)
    return tomli_w.dumps({name: value for name, value in settings.items() if value != {}})


def _has_volume_and_energy(source: Source, columns: dict[str, Any]) -> bool:
    """Return whether a consumption in kWh is also listed in m³, as only that of gas is."""
    header = columns.get("consumption")
    if "utility" in columns or not isinstance(header, str) or find_header_unit(header) != "kwh":
        return False
    return any(
        find_header_unit(other) == "m3" and "volume" in tokenize_header(other)
        for other in source.headers
    )


def _suggest_by_keyword(
    suggestion: dict[str, Any],
    source: Source,
    record_type: RecordType,
    missing_columns: Sequence[str],
    free_headers: list[str],
) -> None:
    """Map each required column that has no synonym to the only header that contains one."""
    names = [name for name, spec in record_type.columns.items() if spec.required]
    if "index_end" in missing_columns and not {"index_end", "exported"} & {*suggestion["columns"]}:
        names.append("consumption")
    for name in names:
        if name not in missing_columns or name in suggestion["columns"]:
            continue
        if "wide_columns" in suggestion and name != "customer_id":
            continue
        candidates = [header for header in free_headers if _has_keyword(header, name)]
        if len(candidates) == 1:
            header = candidates[0]
            if _try_assign_header(suggestion, name, header, _sample_cells(source, header)):
                free_headers.remove(header)


def _has_keyword(header: str, column: str) -> bool:
    """Return whether one token of the unmatched `header` is a synonym of `column`."""
    tokens = tokenize_header(header)
    if match_standard_columns(header) or any(map(_OTHER_QUANTITY_PATTERN.match, tokens)):
        return False
    return bool(_filter_synonyms(tokens, column))


def _suggest_tariff_bands(suggestion: dict[str, Any], free_headers: list[str]) -> None:
    """Map headers that name tariff bands, such as `Consumo punta`, to a sum."""

    def is_band(header: str) -> bool:
        tokens = tokenize_header(header)
        rest = [token for token in tokens if not _TARIFF_BAND_PATTERN.fullmatch(token)]
        stem = " ".join(token for token in rest if token not in ("de", "em", "en"))
        return rest != tokens and (not stem or "consumption" in match_standard_columns(stem))

    headers = list(filter(is_band, free_headers))
    units = set(map(find_header_unit, headers))
    if len(headers) > 1 and len(units) == 1 and "consumption" not in suggestion["columns"]:
        suggestion["columns"]["consumption"] = headers
        _suggest_unit(suggestion, headers[0])


def _suggest_unit(suggestion: dict[str, Any], header: str) -> None:
    if (unit := find_header_unit(header)) not in (None, "kwh"):
        suggestion["unit"] = unit


def _list_missing_columns(
    source: Source, record_type: RecordType, options: ImportOptions
) -> list[str]:
    """List the standard columns that neither a header nor `options` supplies."""
    names = list(record_type.columns)
    if record_type.name == "readings":
        names += ["interval", "time", "exported"]
        if find_period_headers(source.headers, options):
            names = [name for name in names if name in ("customer_id", "utility", "meter_id")]
        elif wide_names := list_wide_names(options):
            names = [name for name in names if name not in wide_names]
    supplied = (*source.headers, *options.columns, *options.constants)
    supplied_names = set(map(normalize_column_name, supplied))
    return [name for name in names if normalize_column_name(name) not in supplied_names]


def _rank_header(header: str) -> tuple[bool, bool]:
    """Return a sort key that puts a bare `id`, and a volume, after other candidates."""
    return tokenize_header(header) == ["id"], find_header_unit(header) == "m3"


def _sample_cells(source: Source, header: str) -> pl.Series:
    cells = source.first_rows[str(source.headers.index(header))]
    return normalize_text(cells, header, typed=source.typed)


def _try_assign_header(
    suggestion: dict[str, Any], name: str, header: str, cells: pl.Series
) -> bool:
    """Map `header` to the column `name` in `suggestion`. Return False if `cells` contradict it."""
    if name in ("utility", "estimated", "case_status"):
        texts = cells.drop_nulls().unique().sort().head(MAX_UNKNOWN_VALUE_COUNT)
        if all(suggest_value(name, text) is None for text in texts):
            return False
    if name == "interval" and cells.str.contains(":").any():
        name = "time"
    if name in ("consumption", "index_end"):
        _suggest_unit(suggestion, header)
    suggestion["columns"][name] = header
    return True


def _suggest_numbered_columns(suggestion: dict[str, Any], free_headers: list[str]) -> None:
    """Map headers that differ only by a number, as lagged months or as tariff bands to sum."""
    headers_by_pattern = defaultdict(list)
    for header in free_headers:
        if len(re.findall(r"\d+", header)) == 1 and not set("{}") & set(header):
            headers_by_pattern[re.sub(r"\d+", "{n}", header)].append(header)
    date_headers = _filter_synonyms(free_headers, "inspected_on")
    for pattern, headers in headers_by_pattern.items():
        if len(headers) >= MIN_PERIOD_COLUMN_COUNT and date_headers:
            suggestion["wide_columns"] = pattern
            suggestion["columns"]["counted_from"] = date_headers[0]
            free_headers.remove(date_headers[0])
            return
        if len(headers) > 1 and _filter_synonyms(tokenize_header(pattern), "consumption"):
            suggestion["columns"]["consumption"] = headers
            _suggest_unit(suggestion, headers[0])
            return


def _filter_synonyms(headers: Sequence[str], column: str) -> list[str]:
    """Return the `headers` that are synonyms of the standard `column`."""
    return [header for header in headers if column in match_standard_columns(header)]
