"""Feature rows for assertions."""

import polars as pl

from app.modeling.features.attributes import load_customer_attributes
from app.modeling.features.service import iter_entity_features
from app.records.common.customer_keys import fetch_customer_keys_between
from app.records.snapshot import CustomerSnapshot
from models.features.custom_columns import CustomColumn


def build_customer_features(harness, as_of):
    """Return the electricity features as of `as_of`, sorted by `customer_id`."""
    with harness.database.snapshot() as connection:
        snapshot = CustomerSnapshot(harness.database, connection, "electricity")
        columns = [
            CustomColumn("customers", name, "date" if attribute_type == "date" else "category")
            for name, attribute_type in load_customer_attributes(connection).types.items()
        ]
        entities = fetch_customer_keys_between(connection, 0, 1000).with_columns(as_of=as_of)
        return pl.concat(iter_entity_features(snapshot, entities, columns)).sort("customer_id")
