"""Rejecting readings without `utility` that may not be electricity."""

from collections.abc import Sequence

import polars as pl
from sqlalchemy import Connection, Integer, func

from app.core.errors import InvalidInputError
from app.db.dataframes import build_array_parameter, read_frame
from app.records.common.customer_keys import fetch_customer_keys_between
from app.records.common.record_type import WriteResult
from app.records.common.types import ROW
from app.records.readings import segments
from app.records.readings.overlaps import INDEX, find_overlaps
from app.records.readings.partitions import CustomerPartition
from models.i18n.audience import is_console
from models.i18n.terms import get_term
from models.i18n.translation import gettext

UTILITY_OMITTED = "_utility_omitted"
# A smaller file that replaces stored bills is treated as a list of corrections.
MIN_SUSPECT_ROWS = 100


def check_other_utilities(connection: Connection, rows: pl.DataFrame) -> None:
    """Raise `InvalidInputError` if a row omits `utility` and its customer has another utility.

    `rows` needs `ROW`, `customer_no` and `UTILITY_OMITTED`.
    """
    if not rows[UTILITY_OMITTED].any():
        return
    customer_nos = rows["customer_no"].filter(rows[UTILITY_OMITTED]).unique()
    partition = CustomerPartition.from_customer_nos(customer_nos)
    if set(segments.list_utilities(connection, partition)) <= {"electricity"}:
        return
    customer_no = func.unnest(build_array_parameter(customer_nos), type_=Integer).column_valued(
        "customer_no"
    )
    stored = read_frame(connection, segments.select_customer_utilities(customer_no).distinct())
    other_utilities = stored.filter(pl.col("utility") != "electricity").rename({"utility": "other"})
    ambiguous = rows.filter(UTILITY_OMITTED).join(other_utilities, "customer_no").sort(ROW)
    if ambiguous.height:
        row, number, other_utility = ambiguous.select(ROW, "customer_no", "other").row(0)
        customer_id = fetch_customer_keys_between(connection, number, number)["customer_id"].item()
        advice = _advise_utility()
        raise InvalidInputError(
            gettext(
                "Nothing was stored. Row {row}, column utility: is empty, which is ambiguous "
                "because customer {customer_id!r} has {other_utility} readings. {advice}",
                row=row,
                customer_id=customer_id,
                other_utility=get_term(other_utility),
                advice=advice,
            )
        )


def count_displacing_rows(rows: pl.DataFrame, stored: pl.DataFrame) -> int:
    """Count the bills in `rows` that omit `utility` and cover the period of a `stored` bill.

    Both frames have `STORED_READING_SCHEMA` and `INDEX`, and `rows` has `UTILITY_OMITTED`. A gas
    meter has a different id, so a bill of a meter that is new to the customer counts as well.
    """
    if stored.is_empty() or not rows[UTILITY_OMITTED].any():
        return 0
    is_bill = pl.col("reading_type").fill_null("regular") == "regular"
    rows = rows.filter(UTILITY_OMITTED, is_bill, (pl.col("consumption") >= 0).fill_null(True))
    if rows.is_empty():
        return 0
    meter_key = ["customer_no", "meter_id"]
    known_meter_rows = rows.join(stored, meter_key, "semi")
    new_meter_rows = rows.join(stored, meter_key, "anti").drop("meter_id")
    if not rows["register"].count():
        stored = stored.drop("register")
    combined = pl.concat([stored, known_meter_rows, new_meter_rows], how="diagonal")
    pairs = find_overlaps(combined).pairs.filter(is_daily=False)
    is_new = pl.col("earlier", "later").is_in(rows[INDEX].implode())
    mixed = pairs.filter(pl.sum_horizontal(is_new) == 1)
    return mixed.select(pl.max_horizontal("earlier", "later")).n_unique()


def check_displaced_fraction(results: Sequence[WriteResult], row_count: int) -> None:
    """Raise `InvalidInputError` if most of a large file without `utility` displaces bills."""
    displacing_count = sum(result.ambiguous for result in results)
    if row_count >= MIN_SUSPECT_ROWS and 2 * displacing_count > row_count:
        advice = _advise_utility()
        raise InvalidInputError(
            gettext(
                "Nothing was stored. Column utility is empty, which is ambiguous: "
                "{displacing_count:,} of {row_count:,} rows cover the period of a stored "
                "electricity bill, as a file of gas readings would. {advice}",
                displacing_count=displacing_count,
                row_count=row_count,
                advice=advice,
            )
        )


def _advise_utility() -> str:
    if is_console():
        return gettext("Set `{name}` in the import form.", name="utility")
    return gettext(
        "State it in a `utility` column or field, or with `--set utility=electricity` (or gas)."
    )
