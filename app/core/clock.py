"""Dates in the utility's time zone: the current date, and the date of a timestamp."""

from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import tzlocal
from sqlalchemy import ColumnElement, Date, func

from app.core.settings import get_configured_time_zone


def get_time_zone() -> ZoneInfo:
    """Return `METERHOUND_TIME_ZONE`, or the machine's zone if that is unset."""
    return get_configured_time_zone() or tzlocal.get_localzone()


def get_today() -> date:
    """Return the current date in the utility's time zone."""
    return datetime.now(get_time_zone()).date()


def to_local_date(timestamp: datetime) -> date:
    """Return the date of an aware `timestamp` in the utility's time zone."""
    return timestamp.astimezone(get_time_zone()).date()


def cast_to_local_date(timestamp: ColumnElement[Any]) -> ColumnElement[date]:
    """Build the SQL equivalent of `to_local_date`, independent of the session's time zone."""
    zone = get_time_zone()
    # tzlocal names a zone "local" if /etc/localtime is a copy. Postgres then gets its offset.
    name_or_offset = datetime.now(zone).utcoffset() if zone.key == "local" else zone.key
    return func.timezone(name_or_offset, timestamp).cast(Date)
