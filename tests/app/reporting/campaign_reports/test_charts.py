"""SVG geometry of the monthly and profit charts."""

from datetime import date

import pytest

from app.campaigns.schemas import ProfitPoint
from app.reporting.campaign_reports.charts import (
    compute_monthly_chart,
    compute_profit_chart,
    round_up_axis_limit,
)

MONTHS = [date(2024, month, 1) for month in (1, 2, 3, 4)]


@pytest.mark.parametrize(("value", "expected"), [(-5, 0), (100, 100), (101, 120), (850, 1000)])
def test_round_up_axis_limit(value, expected):
    assert round_up_axis_limit(value) == expected


def test_monthly_chart_separates_missing_zero_and_estimated_values():
    chart = compute_monthly_chart(MONTHS, [100, None, 0, 50], [], [MONTHS[3]], [], False)
    assert chart.gap_path == "M64 20h10v90h-10z"
    assert chart.bar_path == "M59 110.0v-90.0M79 110.0v-1.5"
    assert chart.estimated_bar_path == "M89 110.0v-45.0"
    assert chart.value_ticks == [(23, 100), (68, 50)]


def test_monthly_chart_line_breaks_at_missing_values():
    chart = compute_monthly_chart(MONTHS, [None] * 4, [100, 50, None, 0], [], [], False)
    assert chart.line_path == "M59 20.0L69 65.0M89 110.0"


def test_profit_chart_raises_the_axis_for_negative_net_value():
    curve = [
        ProfitPoint(size=size, hits=1, recovery=900, net_value=net_value)
        for size, net_value in ((5, 100), (10, -100))
    ]
    chart = compute_profit_chart(curve, campaign_size=5)
    assert chart.curve_path == "M70 80.0L240.0 25.0L410.0 135.0"
    assert (chart.campaign_x, chart.max_label, chart.min_label) == (240, 100, -100)
