"""Monthly consumption series for charts."""

from collections.abc import Collection
from datetime import date, timedelta

import numpy as np
from sqlalchemy import Connection, func, select

from app.campaigns.fieldwork.sites import iter_encoded_readings
from app.campaigns.schemas import Campaign
from app.campaigns.tables import leads
from models.core.arrays import to_month_numbers, to_month_start_days
from models.core.types import Utility
from models.point_in_time.months import (
    HISTORY_MONTHS,
    MIN_READ_DAYS_PER_MONTH,
    compute_monthly_consumption,
)
from models.point_in_time.periods import build_periods


def load_campaign_consumption(
    connection: Connection, campaign: Campaign, customer_nos: Collection[int]
) -> tuple[list[date], dict[int, list[float | None]]]:
    """Return `load_monthly_consumption` for leads, with the campaign's knowledge cutoff."""
    if campaign.request.get("as_of"):
        last_day = campaign.as_of - timedelta(1)
        return load_monthly_consumption(
            connection, campaign.utility, last_day, customer_nos, campaign.as_of
        )
    last_read_query = select(func.max(leads.c.last_read_on)).filter_by(campaign_id=campaign.id)
    last_day = max(campaign.as_of - timedelta(1), connection.scalar(last_read_query) or date.min)
    return load_monthly_consumption(connection, campaign.utility, last_day, customer_nos)


def load_monthly_consumption(
    connection: Connection,
    utility: Utility,
    last_day: date,
    customer_nos: Collection[int],
    knowledge_cutoff: date = date.max,
) -> tuple[list[date], dict[int, list[float | None]]]:
    """Return the months up to `last_day`, oldest first, and each customer's consumption in them.

    An unread month is None.
    """
    last_day_number = np.array([last_day], "datetime64[D]").astype(np.int32)
    cutoff_day = np.array([knowledge_cutoff], "datetime64[D]").astype(np.int32)
    last_month = to_month_numbers(last_day_number - (MIN_READ_DAYS_PER_MONTH - 1))
    consumption: dict[int, list[float | None]] = {
        customer_no: [None] * HISTORY_MONTHS for customer_no in customer_nos
    }
    for encoded in iter_encoded_readings(connection, utility, customer_nos):
        history = encoded.decode_history()
        read_customer_nos = history.list_customers()
        periods = build_periods(
            history, read_customer_nos, cutoff_day.repeat(len(read_customer_nos))
        )
        monthly = compute_monthly_consumption(periods, last_month.repeat(len(read_customer_nos)))
        for customer_no, row in zip(read_customer_nos, monthly, strict=True):
            consumption[int(customer_no)] = [
                None if np.isnan(value) else float(value) for value in row[::-1]
            ]
    months = to_month_start_days(last_month - np.arange(HISTORY_MONTHS)[::-1])
    return months.astype("datetime64[D]").tolist(), consumption
