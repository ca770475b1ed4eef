"""Helpers for fieldwork tests, which insert campaigns directly and so need no model."""

from datetime import date, timedelta

import polars as pl
from fastapi.testclient import TestClient
from sqlalchemy import insert

from app.campaigns.schemas import EligibilityCounts, Premises
from app.campaigns.tables import campaigns, leads
from app.db.dataframes import encode_parquet
from app.platform.auth.schemas import ApiKeyRequest
from app.platform.auth.service import create_key
from app.records.common.customer_keys import fetch_customer_keys

TODAY = date.today()
TOMORROW = TODAY + timedelta(1)
PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


def create_inspector_client(harness, name):
    """Return an HTTP client with a new inspector key called `name`."""
    with harness.database.transaction() as connection:
        key = create_key(connection, ApiKeyRequest(name=name, role="inspector")).key
    return TestClient(harness.app, headers={"Authorization": f"Bearer {key}"})


def build_inspection(customer_id, outcome, day=TODAY, **fields):
    """Return the JSON body of an inspection."""
    return {"customer_id": customer_id, "inspected_on": str(day), "outcome": outcome, **fields}


def insert_draft_campaign(harness, lead_rows, **columns):
    """Insert a draft campaign with `columns`, and return its API path.

    Each of `lead_rows` has a `customer_id`, and any other columns of `leads`.
    """
    unread = pl.DataFrame(schema={"customer_no": pl.Int32, "last_read_on": pl.Date})
    campaign = {
        "utility": "electricity",
        "as_of": date(2025, 1, 1),
        "size": len(lead_rows),
        "request": {},
        "counts": dict.fromkeys(EligibilityCounts.model_fields, 0),
        "oracle": {"leads": None, "low_scorers": None, "area_only": 0, "rules": {}},
        "notes": [],
        "unread": encode_parquet(unread),
    }
    with harness.database.transaction() as connection:
        statement = insert(campaigns).values(campaign | columns).returning(campaigns.c.id)
        campaign_id = connection.scalar(statement)
        keys = fetch_customer_keys(
            connection, pl.Series([lead["customer_id"] for lead in lead_rows])
        )
        customer_nos = dict(keys.select("customer_id", "customer_no").rows())
        defaults = {
            "campaign_id": campaign_id,
            "utility": "electricity",
            "source": "unsupervised",
            "why": "Unusual readings",
            "score": 0.5,
            "reasons": [],
            "oracle": {"agrees": False, "rules": [], "area_only": False},
            "customer": dict(Premises()),
        }
        rows = [
            defaults | lead | {"rank": rank, "customer_no": customer_nos[lead["customer_id"]]}
            for rank, lead in enumerate(lead_rows, 1)
        ]
        connection.execute(insert(leads), rows)
    return f"/v1/campaigns/{campaign_id}"


def post_json(client, path, **body):
    """Post `body`, assert success, and return the response's JSON."""
    response = client.post(path, json=body)
    assert response.is_success, response.text
    return response.json()
