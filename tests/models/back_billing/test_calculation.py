"""Back-bills of constructed histories, with figures worked out by hand."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from models.back_billing.calculation import calculate_back_bill
from models.back_billing.case import Case, get_history_range
from models.back_billing.history import add_months, build_daily_history
from models.back_billing.peers import PeerCurve, fill_unread_months
from models.back_billing.schemas import BackBillSettings, Exclusion, Limit
from models.point_in_time.months import allocate_to_months
from models.point_in_time.periods import build_latest_periods
from models.point_in_time.reading_history import ReadingHistory

FIRST_DAY, INSPECTED_ON = date(2023, 1, 1), date(2025, 1, 1)
SETTINGS = BackBillSettings()
STEP = [300] * 18 + [100] * 6
GAS_YEAR = [400] * 3 + [100] * 6 + [400] * 3


def build_readings(amounts, first_day=FIRST_DAY, bill_months=1, estimated=()):
    """Build consecutive bills. None is a missing one, and `estimated` has indexes."""
    rows = [
        {
            "customer_no": 1,
            "import_id": 1,
            "period_start": add_months(first_day, index * bill_months),
            "period_end": add_months(first_day, (index + 1) * bill_months) - timedelta(1),
            "consumption": float(amount),
            "estimated": index in estimated,
        }
        for index, amount in enumerate(amounts)
        if amount is not None
    ]
    return ReadingHistory(pl.DataFrame(rows))


def build_case(amounts, inspected_on=INSPECTED_ON, peer_year=None, **bill_options):
    readings = build_readings(amounts, **bill_options)
    periods = build_latest_periods(readings)
    is_estimate = readings.rows.estimated[periods.row] == 1
    history = build_daily_history(periods, is_estimate, *get_history_range(inspected_on, SETTINGS))
    peers = peer_year and PeerCurve(
        np.array(peer_year, float)[history.calendar_months], np.full(len(history.days), 25)
    )
    return Case(inspected_on, history, peers)


def calculate(case, stated_onset=None, **settings):
    return calculate_back_bill(case, BackBillSettings(**settings), stated_onset=stated_onset)


def test_each_method_gives_its_own_total():
    amounts = [300] * 15 + [330, 360, 390] + [100] * 6 + [250, 270]
    case = replace(build_case(amounts, peer_year=[200] * 12), contracted_power_kw=2, price=0.5)
    result = calculate(case, method="after_repair", hours_per_day=5)
    assert [(row.method, row.unbilled_energy) for row in result.estimates] == [
        ("after_repair", 6 * 260 - 600),
        # The median, since the mean is 315.
        ("own_level", 6 * 300 - 600),
        ("highest_months", 6 * 360 - 600),
        ("similar_customers", 6 * 200 - 600),
        ("contracted_power", 2 * 5 * 184 - 600),
    ]
    assert (result.start_date, result.unbilled_energy, result.amount) == (
        date(2024, 7, 1),
        960,
        480,
    )


def test_methods_name_their_missing_inputs():
    result = calculate(build_case([100] * 24), stated_onset=date(2023, 2, 1))
    assert {row.method: row.missing_inputs for row in result.estimates} == {
        "own_level": ["readings_before_onset"],
        "highest_months": ["readings_before_onset"],
        "after_repair": ["readings_after_repair"],
        "similar_customers": ["similar_customers"],
        "contracted_power": ["contracted_power_kw", "hours_per_day"],
    }


@pytest.mark.parametrize(
    ("amounts", "options", "expected_status"),
    [
        pytest.param([300] * 24, {}, "no_fall", id="flat"),
        pytest.param([0] * 24, {}, "no_fall", id="always zero"),
        pytest.param([100] * 18 + [300] * 6, {}, "no_fall", id="rise"),
        pytest.param([300] * 18 + [260] * 6, {}, "no_fall", id="slight fall"),
        pytest.param([300] * 23 + [200], {}, "no_fall", id="one lower month"),
        pytest.param([300] * 14 + [0] * 7 + [300] * 3, {}, "no_fall", id="recovered"),
        pytest.param(STEP, {"estimated": range(18, 24)}, "no_fall", id="low estimates"),
        pytest.param(([300] * 10 + [20] * 2) * 2, {}, "no_fall", id="yearly absence"),
        pytest.param(
            [None] * 12 + [400] * 9 + [100] * 3,
            {"peer_year": [400] * 9 + [100] * 3},
            "no_fall",
            id="season of the peers",
        ),
        pytest.param([None] * 21 + [300, 300, 0], {}, "short_history", id="new connection"),
    ],
)
def test_no_onset_is_invented(amounts, options, expected_status):
    result = calculate(build_case(amounts, **options))
    assert (result.onset.status, result.onset.started_on) == (expected_status, None)
    assert (result.start_date, result.unbilled_energy, result.months) == (None, None, [])


def test_prescribed_period_is_not_reported_as_an_onset():
    case = build_case([100] * 24 + [300])
    result = calculate(case, method="after_repair", months_without_onset=3)
    assert (result.onset.started_on, result.start_cause) == (None, "months_without_onset")
    assert (result.start_date, result.unbilled_energy) == (date(2024, 10, 1), 600)


def test_own_seasons_apply_without_peers():
    result = calculate(build_case(GAS_YEAR + GAS_YEAR[:6] + [0] * 6))
    assert [month.expected for month in result.months] == GAS_YEAR[6:]
    assert result.estimates[0].seasonality == "own_history"


def test_cap_and_limits_cut_months_by_the_day():
    case = build_case(STEP, date(2024, 12, 17))
    assert calculate(case, max_months=2).start_date == date(2024, 10, 17)
    limit = Limit(cause="earlier_loss", first_day=date(2024, 11, 16))
    result = calculate(replace(case, limits=[limit]), max_months=2)
    assert result.start_cause == "earlier_loss"
    # 15 of November's 30 days, and 16 of December's 31.
    assert [(month.days, month.unbilled) for month in result.months] == [(15, 100), (16, 103.23)]


def test_unread_and_negative_months_are_not_billed():
    result = calculate(build_case([*STEP[:19], None, -500, *STEP[21:]]))
    assert result.unbilled_energy == 4 * 200
    assert [(row.cause, row.first_day, row.last_day) for row in result.exclusions] == [
        ("unread", date(2024, 8, 1), date(2024, 8, 31)),
        ("negative_bill", date(2024, 9, 1), date(2024, 9, 30)),
    ]


def test_catch_up_reading_dates_the_onset_to_its_run_of_estimates():
    result = calculate(build_case([300] * 20 + [-300] + [100] * 3, estimated=(18, 19)))
    assert (result.start_date, result.exclusions) == (date(2024, 7, 1), [])
    assert result.unbilled_energy == pytest.approx(1200, abs=0.02)


def test_bimonthly_bills_give_the_start_of_the_first_low_one():
    case = build_case(
        [600] * 9 + [200] * 3, date(2025, 1, 15), first_day=date(2023, 1, 15), bill_months=2
    )
    result = calculate(case)
    assert result.start_date == date(2024, 7, 15)
    assert result.unbilled_energy == pytest.approx(1200, abs=10)


def test_after_repair_skips_the_bill_that_contains_the_repair():
    result = calculate(build_case([*STEP, 200, 300], date(2025, 1, 16)), method="after_repair")
    assert [month.month for month in result.estimates[0].reference_months] == [date(2025, 2, 1)]


def test_disconnection_is_billed_only_from_a_stated_onset():
    gap = Exclusion(cause="no_supply", first_day=date(2024, 7, 1), last_day=date.max)
    case = replace(build_case([300] * 18 + [0] * 3), exclusions=[gap])
    assert calculate(case).unbilled_energy is None
    assert calculate(case, stated_onset=date(2024, 9, 1)).unbilled_energy == 4 * 300


def test_unread_peer_months_take_another_year_before_a_neighbouring_month():
    levels = np.array([10, np.nan, 30, *[50] * 9, np.nan])
    assert fill_unread_months(levels)[[1, 12]].tolist() == [20, 10]


@pytest.mark.parametrize("seed", range(10))
def test_shown_inputs_reproduce_the_result_and_agree_with_effective_readings(seed):
    rng = np.random.default_rng(seed)
    amounts = rng.uniform(200, 400, 26) * np.where(np.arange(26) < 17, 1, 0.3)
    options = {"first_day": FIRST_DAY + timedelta(int(rng.integers(27))), "estimated": (3, 20)}
    case = build_case(amounts, peer_year=rng.uniform(150, 250, 12).tolist(), **options)
    result = calculate(case, stated_onset=date(2024, 6, 9))
    for estimate in result.estimates[:4]:
        total = sum(
            round(estimate.monthly_level * row.seasonal_factor * row.days / row.days_in_month, 2)
            - row.billed
            for row in estimate.months
        )
        assert estimate.unbilled_energy == pytest.approx(max(total, 0), abs=0.02)
    last_month = np.array([result.history[-1].month], "datetime64[M]").astype(int)
    periods = build_latest_periods(build_readings(amounts, **options))
    energy, read_days, _ = allocate_to_months(periods, last_month)
    assert [row.billed for row in result.history[::-1]] == pytest.approx(
        energy[read_days > 0], abs=0.01
    )
