"""The days on which the utility worked on a meter, as known at each entity's cutoff."""

import numpy as np
import polars as pl

from models.core.types import NO_DAY
from models.point_in_time.periods import Periods
from models.point_in_time.reading_columns import NULL_CODE, ReadingArrays
from models.point_in_time.versions import IN_FORCE, KNOWLEDGE_CUTOFF


def list_installation_days(records: pl.DataFrame, versions: pl.DataFrame) -> pl.DataFrame:
    """Return `entity_index` and `day` for each meter installation that a visible version states.

    `records` has `entity_index`, the columns of `ENTITY_SCHEMA` and `meter_installed_on`.
    """
    entities = records.select("entity_index", "customer_no", "as_of", KNOWLEDGE_CUTOFF)
    installations = versions.select(
        "customer_no", "valid_from", "received_on", day="meter_installed_on"
    )
    visible = entities.join(installations, "customer_no").filter(IN_FORCE)
    current = records.select("entity_index", day="meter_installed_on")
    return pl.concat([visible.select("entity_index", "day"), current])


def list_meter_change_days(periods: Periods, rows: ReadingArrays) -> pl.DataFrame:
    """Return `entity_index` and `day` for the first day of each meter but the initial ones."""
    positions = np.flatnonzero(periods.previous < 0)
    entity = np.searchsorted(periods.offsets, positions, side="right") - 1
    row = periods.row[positions]
    end = periods.end[positions]
    # With no stated start, a lone index was read at installation, and a bill follows the last one.
    implied_start = np.where(
        np.isnan(periods.energy[positions]), end, np.minimum(periods.end[positions - 1] + 1, end)
    )
    first_readings = pl.DataFrame(
        {
            "entity_index": pl.Series(entity, dtype=pl.get_index_type()),
            "meter": rows.meter[row],
            "day": np.where(rows.start[row] == NO_DAY, implied_start, rows.start[row]),
            "is_replacement": end > periods.end[periods.offsets[entity]],
        }
    )
    meters = first_readings.unique(["entity_index", "meter"], keep="first")
    replacements = meters.filter("is_replacement", pl.col("meter") != NULL_CODE)
    return replacements.select("entity_index", pl.col("day").cast(pl.Date))
