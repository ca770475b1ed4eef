"""Applying the class of each register to a partition of readings."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta

import polars as pl
from sqlalchemy import Connection

from app.core.frames import list_non_null_columns
from app.ingestion.mappings.schemas import ImportOptions
from app.ingestion.measures import totals
from app.ingestion.measures.register_names import BARE_POWER, RegisterClass, classify_registers
from app.ingestion.measures.report import MeasureReport, get_override
from app.ingestion.measures.source_columns import is_label_header
from app.ingestion.measures.totals import IS_STORED, PERIOD
from app.ingestion.measures.unit_conversion import MEASUREMENT_KEY
from app.ingestion.transforms.internal_columns import IS_EXPORT, IS_POWER
from app.records.readings.partitions import CustomerPartition
from app.records.readings.versions import fetch_versions_since
from models.core.types import ATTRIBUTE_PREFIX
from models.i18n.audience import is_console
from models.i18n.lazy import lazy_gettext
from models.i18n.translation import gettext

# An attribute with more distinct values than this holds ids.
MAX_DISTINCT_LABELS = 50
# Stored readings of this period before a partition's first one are compared with it.
_LOOKBACK = timedelta(100)
_SERIES_COLUMNS = [
    *("customer_no", "utility", "meter_id", "register", "period_start", "period_end"),
    *("consumption", "exported", "index_start", "index_end"),
]
_UNKNOWN_COUNTED_REASON = lazy_gettext(
    "a meter's only register, a part of its total, or stored before"
)

_HAS_AMOUNT = pl.coalesce("consumption", "index_end").is_not_null()
_IS_CANCELLATION = pl.col("reading_type") == "cancellation"
_BILL_KEY = ["customer_no", "utility", "period_end"]
_REGISTER = pl.col("register")


class RegisterResolver:
    """Decides how the registers of one source count.

    For each partition, call `classify_rows`, `separate_exports` and then `drop_totals`.
    """

    def __init__(self, options: ImportOptions, report: MeasureReport, label: str) -> None:
        self._options = options
        self._report = report
        self._label = label
        # Of the current partition: its stored readings, and each register's class and column.
        self._stored = pl.DataFrame()
        self._classes: dict[str, RegisterClass] = {}
        self._columns: dict[str, str] = {}
        # The registers that arithmetic has shown to be totals.
        self._found_totals: set[str] = set()

    def classify_rows(self, connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
        """Drop the rows that measure something else, and add `IS_EXPORT` if any has a label."""
        self._classes, self._columns = {}, {}
        non_null_names = list_non_null_columns(rows)
        names = [name for name in _list_label_columns(rows) if name in non_null_names]
        if not names:
            return rows
        self._stored = _fetch_stored(connection, rows)
        stored_names = set(self._stored["register"].drop_nulls().unique())
        rows = rows.with_columns(pl.lit(False).alias(IS_EXPORT))
        for name in names:
            values = rows[name].filter(rows.select(_HAS_AMOUNT).to_series()).drop_nulls()
            classes = self._classify_values(values.unique().to_list(), stored_names)
            rows = self._apply_classes(rows, name, classes, stored_names)
        return rows

    def _classify_values(
        self, values: list[str], stored_names: set[str]
    ) -> dict[str, RegisterClass]:
        classes = classify_registers(values, stored_names)
        for value, result in classes.items():
            if role := get_override(self._options.registers, value):
                classes[value] = RegisterClass(
                    "consumption" if role == "total" else role,
                    gettext("in the mapping"),
                    is_total=role == "total",
                    min_sum_matches=None,
                )
            elif result is BARE_POWER and {*values, *stored_names} == {value}:
                classes[value] = replace(
                    result, reason=gettext("the only register"), is_power=False
                )
        return classes

    def _apply_classes(
        self,
        rows: pl.DataFrame,
        name: str,
        classes: Mapping[str, RegisterClass],
        stored_names: set[str],
    ) -> pl.DataFrame:
        """Apply and report the `classes` of the values of the label column `name`."""
        label = pl.col(name)
        column = self._label if name == "register" else name.removeprefix(ATTRIBUTE_PREFIX)

        def is_among(values: list[str]) -> pl.Expr:
            return label.is_in(values).fill_null(False)

        def has_role(role: str) -> pl.Expr:
            return is_among([value for value, result in classes.items() if result.role == role])

        is_power = is_among([value for value, result in classes.items() if result.is_power])
        if IS_POWER in rows.columns:
            is_power &= ~pl.col(IS_POWER)
        rows = rows.with_columns(
            pl.col(IS_EXPORT) | has_role("export"),
            _is_ignored=(has_role("ignore") | is_power) & _HAS_AMOUNT,
        )
        counts = rows.filter(is_among(list(classes))).group_by(name, "_is_ignored").len()
        rows = rows.remove("_is_ignored").drop("_is_ignored")
        if name != "register":
            # A label becomes the register where it alone tells two rows apart, and stays so.
            is_distinguishing = pl.lit(False)
            if len(classes) > 1 and self._options.same_key == "reject":
                key = [*rows.select(MEASUREMENT_KEY).columns, "register", IS_EXPORT]
                has_several = rows.select(label.n_unique().over(key) > 1).to_series()
                is_distinguishing = pl.lit(has_several).any().over("customer_no")
            is_register = has_role("export") | is_distinguishing | self._is_stored_register(name)
            rows = rows.with_columns(_REGISTER.fill_null(pl.when(is_register).then(label)))
        registers = set(rows.filter(label == _REGISTER)["register"].unique())

        for value, is_ignored, row_count in counts.iter_rows():
            result = classes[value]
            counts_as: str | None = "export" if result.role == "export" else "consumption"
            if is_ignored:
                counts_as = "ignore"
                self._report.add_skipped_rows(
                    gettext("register {value!r}", value=value), result.reason, row_count
                )
            elif value in registers:
                self._classes[value], self._columns[value] = result, column
                if result.role == "unknown":
                    result = replace(result, reason=_UNKNOWN_COUNTED_REASON)
            elif result.role in ("unknown", "ambiguous"):
                continue
            self._report.add_measure(
                "registers", column, value, row_count, counts_as, result.reason
            )
        return rows

    def _is_stored_register(self, name: str) -> pl.Expr:
        """Build whether the column `name` equals a stored register of the row's customer."""
        stored = self._stored.drop_nulls("register").select(pl.struct("customer_no", "register"))
        return pl.struct("customer_no", register=name).is_in(stored.to_series().implode())

    def separate_exports(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Move the amounts of rows with `IS_EXPORT` to `exported`, and drop that column."""
        if IS_EXPORT not in rows.columns:
            return rows
        is_export = pl.col(IS_EXPORT)
        advance = pl.col("index_end") - pl.col("index_start")
        index_energy = advance * pl.col("multiplier").fill_null(1)
        # An export register may have only an index, which is then kept as the amount.
        amount = pl.coalesce("exported", pl.col("consumption").abs(), index_energy, "index_end")
        return rows.with_columns(
            *(
                pl.when(~is_export).then(name).alias(name)
                for name in ("consumption", "index_start", "index_end")
            ),
            exported=pl.when(is_export).then(amount).otherwise("exported"),
        ).drop(IS_EXPORT)

    def drop_totals(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Of a total and its parts, drop the side that does not count. `rows` are readings.

        Raises:
            InvalidInputError: A register cannot be classified.
        """
        if not self._classes:
            return rows
        rows = rows.with_row_index("_position")
        new = rows.remove(_IS_CANCELLATION).select(
            "_position", *_SERIES_COLUMNS, pl.lit(False).alias(IS_STORED)
        )
        stored = self._stored.join(rows.filter(_IS_CANCELLATION), _BILL_KEY, "anti")
        readings = pl.concat([new, stored], how="diagonal_relaxed")
        readings = readings.with_columns(
            (~_HAS_AMOUNT & pl.col("exported").is_not_null()).alias(IS_EXPORT)
        )
        has_several = _REGISTER.n_unique().over(totals.SERIES) > 1
        readings = totals.add_amounts(readings.filter(has_several))
        stored_names = set(self._stored["register"].drop_nulls().unique())
        classes = self._classify_values(list(stored_names), set(self._classes)) | self._classes
        min_matches = {
            name: min_count
            for name, result in classes.items()
            if (min_count := 1 if result.is_total else result.min_sum_matches)
        }
        for name, match_count in totals.count_sum_matches(readings, min_matches).items():
            if match_count >= min_matches[name]:
                self._found_totals.add(name)
            elif name not in self._found_totals and name in self._classes:
                note = _describe_possible_total(name)
                self._report.notes += [] if note in self._report.notes else [note]
        total_names = self._found_totals | {
            name for name, result in classes.items() if result.is_total
        }
        self._check_unknown_registers(readings, total_names)
        if not total_names:
            return rows.drop("_position")

        dropped = totals.flag_double_counted(readings, total_names)
        counts = dropped.group_by("register", "_is_total", "_is_covered").len().sort("register")
        for name, is_total, is_covered, row_count in counts.iter_rows():
            cause = _DOUBLE_COUNT_CAUSES[is_total, is_covered]
            self._report.add_skipped_rows(
                gettext("register {value!r}", value=name or ""), cause, row_count
            )
            if is_total and name in self._columns:
                reason = gettext("the sum of the other registers")
                self._report.add_measure("registers", self._columns[name], name, 0, "total", reason)
        return rows.join(dropped, "_position", "anti", maintain_order="left").drop("_position")

    def _check_unknown_registers(self, readings: pl.DataFrame, total_names: set[str]) -> None:
        """Raise if a register of unknown meaning would be added to another one."""
        unclassified = {
            name for name, result in self._classes.items() if result.role == "ambiguous"
        }
        unknown = {name for name, result in self._classes.items() if result.role == "unknown"}
        if unknown and self._options.same_key == "reject":
            is_shared = _REGISTER.n_unique().over(PERIOD) > 1
            is_explained = _REGISTER.is_in(self._found_totals).any().over(totals.SERIES)
            unclassified |= unknown.intersection(
                readings.filter(is_shared, ~is_explained, ~pl.col(IS_EXPORT))["register"]
            )
        # An earlier import has decided these.
        unclassified -= set(self._stored.filter(_HAS_AMOUNT)["register"].unique())
        for name in unclassified - total_names:
            reason = self._classes[name].reason
            self._report.add_measure("registers", self._columns[name], name, 0, None, reason)
        self._report.check_classified()


# By whether the rows are totals, and whether the other side is stored.
_DOUBLE_COUNT_CAUSES = {
    (True, False): lazy_gettext("it is the sum of the other registers"),
    (True, True): lazy_gettext(
        "it is the sum of registers that are already stored. Correct those instead"
    ),
    (False, False): lazy_gettext("the total register counts instead"),
    (False, True): lazy_gettext("its total register is already stored. Correct that one instead"),
}


def _describe_possible_total(name: str) -> str:
    advice = (
        gettext("If it is their total, choose that in the import form.")
        if is_console()
        else gettext('If it is their total, set registers = {{ "{name}" = "total" }}.', name=name)
    )
    return gettext(
        "The register {name!r} equals the sum of the others, in too few periods to rule out a "
        "coincidence, and counts. {advice}",
        name=name,
        advice=advice,
    )


def _list_label_columns(rows: pl.DataFrame) -> list[str]:
    """List `register`, and the attributes that may say what a row measures."""
    return ["register"] + [
        name
        for name in rows.columns
        if name.startswith(ATTRIBUTE_PREFIX)
        and is_label_header(name.removeprefix(ATTRIBUTE_PREFIX))
        and rows[name].n_unique() <= MAX_DISTINCT_LABELS
    ]


def _fetch_stored(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """Fetch the `_SERIES_COLUMNS` of the stored readings that `rows` may overlap or continue."""
    first_day = rows.select(pl.coalesce("period_start", "period_end").min()).item() - _LOOKBACK
    partition = CustomerPartition.from_customer_nos(rows["customer_no"])
    exported = pl.selectors.by_name(ATTRIBUTE_PREFIX + "exported", require_all=False)
    frames = [
        fetch_versions_since(connection, partition, utility, first_day)
        for utility in rows["utility"].fill_null("electricity").unique()
    ]
    stored = pl.concat(frames, how="diagonal_relaxed").sort("import_id", maintain_order=True)
    stored = stored.with_columns(
        exported=pl.coalesce(exported.cast(pl.Float64, strict=False), pl.lit(None, pl.Float64))
    )
    import_id = pl.col("import_id")
    is_cancelled = import_id < pl.when(_IS_CANCELLATION).then(import_id).max().over(_BILL_KEY)
    is_regular = pl.col("reading_type").fill_null("regular") == "regular"
    return stored.filter(is_regular, ~is_cancelled.fill_null(False)).select(
        *_SERIES_COLUMNS, pl.lit(True).alias(IS_STORED)
    )
