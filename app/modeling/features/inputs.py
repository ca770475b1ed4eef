"""Fetching of a customer partition's records, encoded so that another thread decodes them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from sqlalchemy import Select, bindparam, func, literal_column, select

from app.db.dataframes import EncodedQueryResult, get_result_schema, select_encoded
from app.modeling.features.attributes import (
    CustomerAttributes,
    fetch_areas,
    load_customer_attributes,
)
from app.records.common.tables import customer_numbers
from app.records.derived.customer_versions import (
    DESCRIPTIVE_COLUMNS,
    EncodedVersions,
    fetch_versions,
)
from app.records.derived.inspections import drop_presumed, fetch_inspections
from app.records.derived.store import Encoded
from app.records.events.tables import events
from app.records.partition_query import PartitionStatement, Restriction
from app.records.readings.history import EncodedReadings, fetch_readings
from app.records.readings.partitions import CustomerPartition
from app.records.snapshot import CustomerSnapshot
from models.core.schemas import EVENT_SCHEMA
from models.core.types import get_secondary_utility
from models.energy_balance.billing import EXPORTED_COLUMN
from models.features.pipeline import FeatureInputs

_SELECT_EVENTS = select(*events.c[*EVENT_SCHEMA]).filter_by(utility=bindparam("utility")).distinct()
_EVENT_RESULT_SCHEMA = get_result_schema(_SELECT_EVENTS)


def _select_records(restrict: Restriction) -> Select[bytes, bytes, bytes]:
    """Select the fields of `EncodedCustomerIds` and the encoded events."""
    customer_no, customer_id = customer_numbers.c["customer_no", "customer_id"]
    return restrict(select(customer_numbers)).with_only_columns(
        func.string_agg(func.int4send(customer_no), literal_column("''::bytea")),
        func.string_agg(func.textsend(customer_id), literal_column(r"'\x00'::bytea")),
        select_encoded(restrict(_SELECT_EVENTS)).scalar_subquery(),
    )


_RECORD_STATEMENT = PartitionStatement(_select_records)


@dataclass(frozen=True)
class EncodedCustomerIds:
    """Big-endian customer numbers, and their ids separated by NUL. Both are None if empty."""

    numbers: bytes | None
    ids: bytes | None

    def decode(self) -> pl.DataFrame:
        """Return `customer_no` and `customer_id`."""
        numbers = np.frombuffer(self.numbers or b"", ">i4").astype(np.int32)
        ids = [] if self.ids is None else self.ids.decode().split("\0")
        return pl.DataFrame(
            [pl.Series("customer_no", numbers), pl.Series("customer_id", ids, pl.String)]
        )


@dataclass(frozen=True)
class EncodedCustomers:
    """The undecoded readings and customer versions of one partition."""

    partition: CustomerPartition
    readings: EncodedReadings
    versions: EncodedVersions


@dataclass(frozen=True)
class EncodedFeatureInputs:
    """The undecoded `FeatureInputs` of one partition, and its `customer_no` and `customer_id`."""

    partition: CustomerPartition
    ids: EncodedCustomerIds
    versions: EncodedVersions
    attributes: CustomerAttributes
    readings: EncodedReadings
    secondary_readings: EncodedReadings
    inspections: Encoded
    events: EncodedQueryResult
    areas: pl.DataFrame

    def decode(self, reading_attributes: Collection[str] = ()) -> FeatureInputs:
        """Decode the records, with `exported` and `reading_attributes` of the readings."""
        return FeatureInputs(
            self.attributes.unpack_versions(self.versions.decode()),
            self.readings.decode_history({EXPORTED_COLUMN, *reading_attributes}),
            self.secondary_readings.decode_history(),
            drop_presumed(self.inspections.decode()),
            self.events.decode(),
            self.areas,
        )


def fetch_feature_inputs(
    snapshot: CustomerSnapshot, partition: CustomerPartition
) -> EncodedFeatureInputs:
    """Fetch every record of `partition` that features are computed from."""
    connection, utility = snapshot.connection, snapshot.utility
    attributes = load_customer_attributes(connection)
    attribute_names = snapshot.customer_attribute_names
    numbers, ids, event_rows = _RECORD_STATEMENT.fetch_row(connection, partition, utility=utility)
    return EncodedFeatureInputs(
        partition,
        EncodedCustomerIds(numbers, ids),
        fetch_versions(snapshot, partition, DESCRIPTIVE_COLUMNS),
        attributes,
        fetch_readings(connection, partition, utility, attribute_names),
        fetch_readings(connection, partition, get_secondary_utility(utility), attribute_names),
        fetch_inspections(snapshot, partition),
        EncodedQueryResult(event_rows or b"", _EVENT_RESULT_SCHEMA),
        fetch_areas(snapshot, attributes),
    )


def fetch_customers(
    snapshot: CustomerSnapshot, partition: CustomerPartition, fields: Sequence[str]
) -> EncodedCustomers:
    """Fetch the readings of `partition`, and its versions as `fetch_versions` does."""
    return EncodedCustomers(
        partition,
        fetch_readings(snapshot.connection, partition, snapshot.utility),
        fetch_versions(snapshot, partition, fields),
    )


def filter_entities(entities: pl.DataFrame, partition: CustomerPartition) -> pl.DataFrame:
    """Return the rows of `entities` whose `customer_no` is in the range of `partition`."""
    customer_nos = entities["customer_no"].to_numpy()
    is_in_range = (customer_nos >= partition.first) & (customer_nos <= partition.last)
    return entities if is_in_range.all() else entities.filter(is_in_range)
