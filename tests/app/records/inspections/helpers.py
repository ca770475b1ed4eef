"""Helpers for the inspection tests."""

from sqlalchemy import insert, select

from app.platform.webhooks.tables import deliveries, webhooks

INSPECTION = {"customer_id": "007", "inspected_on": "2024-03-14", "outcome": "ntl"}


def list_inspections(harness, *columns):
    """Return the sorted values of `columns` in the export."""
    return harness.export_table("export", "inspections").select(columns).sort(columns).rows()


def get_history(http, key):
    return http.get(f"/v1/inspections/{key}/history").raise_for_status().json()


def subscribe_webhook(harness, *events):
    """Add a webhook. No worker runs, so its deliveries stay queued."""
    with harness.database.transaction() as connection:
        connection.execute(insert(webhooks).values(url="", secret="", events=events))


def list_events(harness, field):
    with harness.database.snapshot() as snapshot:
        rows = snapshot.execute(select(deliveries).order_by("created_at"))
        return [(row.event, row.data[field]) for row in rows]
