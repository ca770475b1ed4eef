"""`METERHOUND_TIME_ZONE` defines today, whatever the zones of the process and of Postgres."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import literal, select, text

from app.core.clock import cast_to_local_date, to_local_date

# 25 hours apart, so that at any moment one of them has another date than this machine.
ZONES = ["Pacific/Kiritimati", "Pacific/Pago_Pago"]


@pytest.mark.parametrize("zone", ZONES)
def test_today_follows_configured_time_zone(empty_app, monkeypatch, zone):
    monkeypatch.setenv("METERHOUND_TIME_ZONE", zone)
    first_day = datetime.now(ZoneInfo(zone)).date()
    reading = {"customer_id": "1", "period_end": "2024-01-31"}
    for version in (1, 2):
        empty_app.import_records("customers", f"customer_id,tariff\n1,T{version}")
        empty_app.http.post("/v1/readings", json=reading | {"consumption": version})
    days = {
        empty_app.export_table("export", "readings")["recorded_on"].item(),
        empty_app.export_table("export", "customers")["valid_from"].item(),
        date.fromisoformat(
            empty_app.run_command("tips", "add", "1", note="A cable")["received_on"]
        ),
        date.fromisoformat(empty_app.create_client("inspector").get("/v1/my/leads").json()["day"]),
    }
    assert days <= {first_day, datetime.now(ZoneInfo(zone)).date()}


@pytest.mark.parametrize(("zone", "offset_days"), [(ZONES[0], 1), (ZONES[1], -1)])
def test_day_of_timestamp_ignores_session_time_zone(empty_app, monkeypatch, zone, offset_days):
    monkeypatch.setenv("METERHOUND_TIME_ZONE", zone)
    timestamp = datetime(2025, 3, 10, 10, 30, tzinfo=UTC)
    with empty_app.database.transaction() as connection:
        connection.execute(text("SET LOCAL TIME ZONE 'Europe/Madrid'"))
        in_postgres = connection.scalar(select(cast_to_local_date(literal(timestamp))))
    assert in_postgres == to_local_date(timestamp) == timestamp.date() + timedelta(offset_days)


def test_unknown_time_zone_is_rejected(empty_app, monkeypatch):
    monkeypatch.setenv("METERHOUND_TIME_ZONE", "Mars/Olympus")
    assert "time_zone" in empty_app.run_failing_command("imports", "list")
