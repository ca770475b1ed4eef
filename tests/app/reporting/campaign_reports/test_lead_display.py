"""How the console, the report, exports, work orders and the command line show a lead."""

import re
from datetime import date
from types import SimpleNamespace

import polars as pl
import pytest

from app.campaigns.schemas import Lead
from app.cli.commands.campaign_report import build_report_result
from app.reporting.campaign_reports.charts import compute_date_line
from app.reporting.campaign_reports.lead_display import build_lead_display
from tests.app.fieldwork import insert_draft_campaign
from tests.app.web.console.browser import create_session_client


def build_reason(category, text, **fields):
    defaults = {"feature": "step_down", "family": "consumption", "value": 1, "contribution": 1}
    return defaults | {"category": category, "text": text} | fields


REASONS = [
    build_reason("flat_readings", "Nothing unusual", unremarkable=True, onset="2023-02-01"),
    build_reason("estimated_readings", "Estimated for months", onset="2024-03-01"),
    build_reason("consumption_drop", "Fell by half", onset="2024-11-01"),
    build_reason(None, "Lowers the score", contribution=-0.2),
]
UNBILLED = "Contract ended, but still consuming"
ATTRIBUTED = build_reason(
    "transformer_imbalance",
    "T17 loses more",
    feature="attributed_probability",
    family="neighbourhood",
)


@pytest.mark.parametrize(
    ("rank_by", "fields", "expected"),
    [
        ("score", {}, "78% chance of a bypassed meter"),
        ("score", {"likely_type": None}, "78% chance of the likeliest type of loss"),
        ("score", {"likely_type": None, "score_bm": None}, "78% chance of a loss"),
        ("score", {"source": "tip"}, "78% chance of a bypassed meter"),
        ("score", {"source": "unbilled"}, "99% chance of a loss"),
        ("probability", {}, "99% chance of a loss"),
        ("value", {}, "1,234 kWh expected recovery"),
        ("probability", {"model_id": None, "probability": None}, "78 points of 100"),
        ("value", {"model_id": None, "expected_recovery": None}, "None"),
    ],
)
def test_ranked_value_is_the_sort_key(rank_by, fields, expected):
    defaults = dict.fromkeys(Lead.model_fields) | {
        "utility": "electricity",
        "model_id": 1,
        "score": 0.78,
        "score_bm": 0.78,
        "likely_type": "BM",
        "probability": 0.999,
        "expected_recovery": 1234.0,
        "source": "model",
        "why": "",
        "reasons": [],
    }
    campaign = SimpleNamespace(request={"rank_by": rank_by}, prices=None)
    display = build_lead_display(Lead.model_construct(**defaults | fields), campaign)
    assert str(display.ranked_value) == expected


def test_date_line_is_at_the_start_of_its_month_and_only_within_the_chart():
    months = [date(2024, month, 1) for month in range(1, 13)]
    assert compute_date_line(months, date(2024, 2, 20)) == (64, date(2024, 2, 1), "start")
    assert compute_date_line(months, date(2024, 12, 31)).anchor == "end"
    assert compute_date_line(months, date(2024, 1, 31)) is None
    assert compute_date_line(months, date(2025, 1, 1)) is None


def test_pages_hide_unremarkable_reasons_and_exports_keep_them(empty_app):
    rows = "".join(f"{name},2024-12-01,2024-12-31,40\n" for name in "abcd")
    empty_app.import_records("readings", "customer_id,period_start,period_end,consumption\n" + rows)
    ranked = {"source": "unsupervised", "why": "Number 1", "score": 0.78}
    unbilled_reasons = [build_reason("unbilled_consumption", "In use without a contract")]
    leads = [
        {**ranked, "customer_id": "a", "reasons": REASONS},
        {**ranked, "customer_id": "b", "source": "tip", "why": "A tip: a cable"},
        {**ranked, "customer_id": "c", "source": "unbilled", "why": UNBILLED}
        | {"reasons": unbilled_reasons},
        {**ranked, "customer_id": "d", "reasons": [ATTRIBUTED]},
    ]
    path = insert_draft_campaign(empty_app, leads)

    def get_report(format):
        return empty_app.http.get(f"{path}/report?format={format}").raise_for_status()

    console = create_session_client(empty_app, "analyst").get("/console/campaigns/1")
    pages = [console.raise_for_status().text, get_report("html").text]
    for page in (*pages, build_report_result(empty_app.database, 1, None).text):
        text = re.sub(r"<[^>]*>", "", page)
        for expected in ("78 points of 100", "Fell by half", "A tip: a cable", UNBILLED):
            assert expected in text
        assert not re.search("Nothing unusual|Lowers the score|In use without", text)
    for page in pages:
        # November 2024 is the 35th of 36 months, each 10 wide, from x = 54.
        assert re.findall(r'class="onset" d="M(\d+)', page) == ["394"]

    orders = get_report("orders").text
    assert all(text in orders for text in ("Fell by half", "In use without", "T17 loses more"))
    assert not re.search("Nothing unusual|Lowers the score|a cable|78", orders.split("</style>")[1])

    table = pl.read_csv(get_report("csv").content)
    assert table.select("reason_1", "reason_1_category", "ranked_value", "onset").row(0) == (
        *("Nothing unusual", "flat_readings", "78 points of 100", "2024-11-01"),
    )
    assert table["main_reason"].head(3).to_list() == [*("Fell by half", "A tip: a cable", UNBILLED)]
