"""The schemas of the frames that enter `models`. A frame may have additional columns."""

from datetime import date

import numpy as np
import polars as pl
from numpy.typing import NDArray

# An entity is a customer as of a date: the unit for which features are computed. The optional
# column `knowledge_cutoff` lets it see the records dated before a later date than `as_of`.
ENTITY_SCHEMA = pl.Schema({"customer_no": pl.Int32(), "as_of": pl.Date()})

# A row per version of a reading, for one utility. Attributes are additional text columns.
READING_SCHEMA = pl.Schema(
    {
        "customer_no": pl.Int32(),
        "period_start": pl.Date(),
        "period_end": pl.Date(),
        "recorded_on": pl.Date(),
        "import_id": pl.Int64(),
        "meter_id": pl.String(),
        "register": pl.String(),
        "consumption": pl.Float64(),
        "index_start": pl.Float64(),
        "index_end": pl.Float64(),
        "multiplier": pl.Float64(),
        "estimated": pl.Boolean(),
        "bill_id": pl.String(),
        "reading_type": pl.String(),
    }
)

# The columns of a customer version that every point-in-time join needs.
VERSIONING_SCHEMA = pl.Schema(
    {
        "customer_no": pl.Int32(),
        "utility": pl.String(),
        "valid_from": pl.Date(),
        "received_on": pl.Date(),
        "import_id": pl.Int64(),
        "stated_columns": pl.String(),
        "empty_columns": pl.String(),
        "contract_end": pl.Date(),
        "contract_status": pl.String(),
    }
)
# A row per version of a customer record. Attributes are additional text columns, and
# `has_contract` needs the additional flag `inactive`.
CUSTOMER_VERSION_SCHEMA = pl.Schema(
    {
        **VERSIONING_SCHEMA,
        "region": pl.String(),
        "district": pl.String(),
        "tariff": pl.String(),
        "contract_start": pl.Date(),
        "contracted_power_kw": pl.Float64(),
        "meter_type": pl.String(),
        "meter_installed_on": pl.Date(),
        "transformer_id": pl.String(),
        "latitude": pl.Float64(),
        "longitude": pl.Float64(),
    }
)

# A row per inspection that took place, for any utility.
INSPECTION_SCHEMA = pl.Schema(
    {
        "customer_no": pl.Int32(),
        "utility": pl.String(),
        "inspected_on": pl.Date(),
        "outcome": pl.String(),
    }
)

# A row per customer, date and `EventKind`.
EVENT_SCHEMA = pl.Schema(
    {"customer_no": pl.Int32(), "occurred_on": pl.Date(), "event": pl.String()}
)

# A row per version of a reading of the energy supplied to a transformer or feeder.
SUPPLY_SCHEMA = pl.Schema(
    {
        "level": pl.String(),
        "area_id": pl.String(),
        "period_start": pl.Date(),
        "period_end": pl.Date(),
        "recorded_on": pl.Date(),
        "import_id": pl.Int64(),
        "supplied": pl.Float64(),
        "technical_loss_share": pl.Float64(),
    }
)


def build_entities(customer_nos: NDArray[np.integer], as_of: date) -> pl.DataFrame:
    """Return a frame of `ENTITY_SCHEMA` with each of `customer_nos` as of the same date."""
    return pl.DataFrame({"customer_no": customer_nos}).with_columns(as_of=as_of).cast(ENTITY_SCHEMA)
