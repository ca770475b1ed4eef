"""Test helpers that read customer records, currently and as of earlier dates."""

from datetime import timedelta

import polars as pl

from app.core.clock import get_today
from app.modeling.features.attributes import load_customer_attributes
from app.records.common.customer_keys import fetch_customer_keys_between
from app.records.derived.customer_versions import DESCRIPTIVE_COLUMNS, fetch_versions
from app.records.readings.partitions import CustomerPartition
from app.records.snapshot import CustomerSnapshot
from models.point_in_time.customers import join_records_as_of


def subtract_days(day_count):
    """Return the date `day_count` days before today."""
    return get_today() - timedelta(day_count)


def get_values(harness, customer_id="1", **parameters):
    """Return the non-null fields of a current record, without its key and date."""
    response = harness.http.get(f"/v1/customers/{customer_id}", params=parameters)
    return {
        name: value
        for name, value in response.raise_for_status().json().items()
        if value is not None and name not in ("customer_id", "utility", "valid_from")
    }


def read_records(harness, as_of_dates, utility="electricity"):
    """Return every customer's record as of each of `as_of_dates`, as features see it."""
    with harness.database.snapshot() as connection:
        entities = fetch_customer_keys_between(connection, 0, 1000).join(
            pl.DataFrame({"as_of": as_of_dates}), how="cross"
        )
        snapshot = CustomerSnapshot(harness.database, connection, utility)
        versions = fetch_versions(
            snapshot,
            CustomerPartition.from_customer_nos(entities["customer_no"]),
            DESCRIPTIVE_COLUMNS,
        ).decode()
        attributes = load_customer_attributes(connection)
        date_attributes = [
            name for name, attribute_type in attributes.types.items() if attribute_type == "date"
        ]
        records = join_records_as_of(
            entities, attributes.unpack_versions(versions), date_attributes
        )
    return records.sort("customer_id", "as_of")
