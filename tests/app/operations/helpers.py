"""Helpers shared by the tests of metrics, privacy and backups."""

import polars as pl
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text

from app.records.derived.packing import unpack_columns


def scrape_metrics(client):
    """Return the value of each sample, keyed by its metric name and label values."""
    return {
        (sample.name.removeprefix("meterhound_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
    }


def search_database(harness, customer_no, *terms):
    """Return, for every table, the columns that contain `customer_no` or one of `terms`."""
    columns_by_table = {}
    with harness.database.snapshot() as snapshot:
        tables = snapshot.execute(text("SELECT schemaname, relname FROM pg_stat_user_tables"))
        for schema, table in tables.all():
            columns_by_table[table] = {
                column
                for row in snapshot.execute(text(f"SELECT * FROM {schema}.{table}")).mappings()
                for column, value in row.items()
                if (column, value) == ("customer_no", customer_no)
                or (column == "customer_nos" and customer_no in (value or ()))
                or _contains_customer(value, customer_no, terms)
                or (
                    (table, column) == ("packed_segments", "content")
                    and customer_no in unpack_columns(row["layout"], [value])["customer_no"].values
                )
            }
    return columns_by_table


def _contains_customer(value, customer_no, terms):
    if isinstance(value, bytes) and value.startswith(b"PAR1"):
        rows = pl.read_parquet(value)
        if "customer_no" in rows.columns and customer_no in rows["customer_no"]:
            return True
        value = rows.select(pl.exclude(pl.Float32, pl.Float64)).write_json()
    content = (value.decode(errors="ignore") if isinstance(value, bytes) else str(value)).lower()
    return any(term.lower() in content for term in terms)


def upload_rows(harness, record, file_name, rows, **options):
    """Post `rows` as a CSV import, and return the response with the queued job."""
    files = {"file": (file_name, pl.DataFrame(rows).write_csv().encode())}
    return harness.http.post(f"/v1/imports/{record}", files=files, params=options)


def list_exemptions(harness):
    """Return the `until` of each do-not-visit entry, by customer id."""
    entries = harness.run_command("do-not-visit", "list")
    return {entry["customer_id"]: entry["until"] for entry in entries}


def erase_and_reimport(harness, *customer_ids):
    """Erase the customers, then import their ids again."""
    for customer_id in customer_ids:
        harness.run_command("customer", "erase", customer_id, yes=True)
    harness.import_records("customers", {"customer_id": customer_ids})
