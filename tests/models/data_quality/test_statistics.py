"""Data quality alerts on synthetic reading histories."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from models.data_quality.coverage import build_coverage_alerts
from models.data_quality.statistics import QualityStatistics, scan_partition
from models.data_quality.unit_changes import BASELINE_MONTHS, _compute_trailing_median
from models.point_in_time.reading_history import ReadingHistory
from tests.models.examples import build_readings, build_versions
from tests.models.simulated import simulate_dataset

CUSTOMER_COUNT = 200
CUSTOMER_NO = pl.col("customer_no")
PERIOD_END = pl.col("period_end")
VERSIONS = build_versions(
    [
        {
            "customer_no": number,
            "region": "North" if number < 40 else "South",
            "contracted_power_kw": 5,
        }
        for number in range(CUSTOMER_COUNT)
    ]
)


def build_bills(interval=1):
    """Build readings of 2016 to 2023, `interval` months apart, on a fixed day per customer."""
    grid = pl.select(customer_no=pl.int_range(CUSTOMER_COUNT)).join(
        pl.select(month=pl.int_range(96)), how="cross", maintain_order="left_right"
    )
    month = pl.col("month")
    rows = grid.with_columns(
        period_end=pl.date(2016 + month // 12, 1 + month % 12, 1 + CUSTOMER_NO % 28),
        consumption=np.random.default_rng(1).lognormal(5, 0.3, grid.height),
        import_id=1,
    )
    return rows.filter(month % interval == CUSTOMER_NO % interval).drop("month")


def build_index_readings():
    """Build readings with indexes, on a varying day of the month."""
    return build_bills(interval=2).with_columns(
        PERIOD_END + pl.duration(days=pl.int_range(pl.len()) * 7 % 20),
        index_end=1e5 + pl.col("consumption").cum_sum().over(CUSTOMER_NO),
    )


def scale_consumption(rows, factor, predicate):
    return rows.with_columns(pl.col("consumption") * pl.when(predicate).then(factor).otherwise(1))


def compute_statistics(rows, records=VERSIONS, utility="electricity", partition_count=2):
    statistics = QualityStatistics()
    for partition in range(partition_count):
        in_partition = CUSTOMER_NO % partition_count == partition
        history = ReadingHistory(rows.filter(in_partition))
        versions = records.filter(in_partition)
        statistics.merge(scan_partition(utility, history, versions, pl.Series(dtype=pl.Int32)))
    return statistics


def list_alerts(*arguments, **options):
    statistics = compute_statistics(*arguments, **options)
    return [
        *statistics.build_alerts(),
        *build_coverage_alerts(statistics.compute_monthly_coverage()),
    ]


def list_alert_codes(*arguments, **options):
    return [alert.code for alert in list_alerts(*arguments, **options)]


@pytest.mark.parametrize("interval", [1, 2, 4, 6])
def test_staggered_readings_raise_no_alert_and_preserve_energy(interval):
    rows = build_bills(interval)
    assert list_alert_codes(rows) == []
    months = compute_statistics(rows).compute_monthly_coverage()
    assert months["energy"].sum() == pytest.approx(rows["consumption"].sum())
    assert months["readings"].sum() == rows.height


@pytest.mark.parametrize("months", [3, 14, 40])
def test_gas_seasonality_raises_no_alert(months):
    records = simulate_dataset(customers=2000, months=months, seed=2)
    versions = records.versions.join(records.gas_readings, "customer_no", "semi")
    assert list_alert_codes(records.gas_readings, versions, "gas") == []


@pytest.mark.parametrize("factor", [1000, 0.001, 11])
@pytest.mark.parametrize("until", [date(2018, 8, 1), date.max])
def test_unit_change_alert_reports_month_and_factor(factor, until):
    rows = build_bills().with_columns(PERIOD_END.dt.month_end())
    (alert,) = list_alerts(
        scale_consumption(rows, factor, PERIOD_END.is_between(date(2018, 5, 1), until)),
        utility="gas",
    )
    assert (alert.code, alert.evidence["group"]) == ("unit_changed", {})
    assert alert.evidence["month"] == date(2018, 5, 1)
    assert alert.evidence["factor"] == pytest.approx(factor, rel=0.15)


@pytest.mark.parametrize("factor", [1000, 11])
def test_unit_change_alert_reports_region(factor):
    rows = scale_consumption(
        build_bills(), factor, (CUSTOMER_NO < 40) & (date(2020, 1, 1) <= PERIOD_END)
    )
    (alert,) = list_alerts(rows, utility="gas")
    assert alert.evidence["group"] == {"region": "North"}
    assert max(alert.evidence["example_customers"]) < 40


def test_trailing_median_matches_reference():
    consumption = np.random.default_rng(0).integers(0, 9, (20, 60)).astype(np.float32)
    medians = _compute_trailing_median(consumption)
    for row, month in np.argwhere(~np.isnan(medians)):
        window = np.sort(consumption[row, :month][consumption[row, :month] > 0][-BASELINE_MONTHS:])
        assert medians[row, month] == window[len(window) // 2]
    assert (~np.isnan(medians)).sum() == (consumption > 0).sum() - len(consumption)


@pytest.mark.parametrize(
    ("missing", "expected_text"),
    [
        (PERIOD_END.dt.year() == 2019, "January 2019 to December 2019: 0 in"),
        ((date(2020, 3, 31) == PERIOD_END) & (CUSTOMER_NO >= 100), "March 2020: 100 in"),
        ((date(2023, 12, 31) == PERIOD_END) & (CUSTOMER_NO >= 100), "December 2023: 100 in"),
    ],
)
def test_low_coverage_alert_lists_months(missing, expected_text):
    (alert,) = list_alerts(build_bills().with_columns(PERIOD_END.dt.month_end()).remove(missing))
    assert expected_text in alert.text


def test_growth_and_outlier_date_raise_no_coverage_alert():
    rows = build_bills().filter(PERIOD_END.dt.year() >= 2016 + CUSTOMER_NO // 40)
    outlier = rows.head(1).with_columns(period_end=date(1900, 1, 1))
    assert list_alert_codes(pl.concat([outlier, rows])) == []


def test_swapped_dates_are_distinguished_from_shuffled_indexes():
    assert list_alert_codes(build_index_readings()) == []
    swapped = pl.date(
        PERIOD_END.dt.year(),
        pl.when(PERIOD_END.dt.day() <= 12).then(PERIOD_END.dt.day()),
        PERIOD_END.dt.month(),
    )
    alerts = list_alerts(
        build_index_readings().with_columns(period_end=pl.coalesce(swapped, PERIOD_END))
    )
    (alert,) = (alert for alert in alerts if alert.code == "swapped_day_and_month")
    assert alert.evidence["after"] == 0 < alert.evidence["before"]
    shuffled = build_index_readings().with_columns(pl.col("index_end").shuffle(1).over(CUSTOMER_NO))
    assert list_alert_codes(shuffled) == ["backward_indexes"]


@pytest.mark.parametrize(
    ("first", "second", "expected_count"),
    [
        ({"index_end": 900}, {"index_end": 800}, 1),
        ({"index_end": 99_950}, {"index_end": 40}, 0),
        ({"index_end": 900}, {"index_end": 30}, 0),
        ({"index_end": 900, "meter_id": "a"}, {"index_end": 800, "meter_id": "b"}, 0),
        ({"index_end": 100}, {"index_start": 0, "index_end": 80}, 0),
        ({"index_end": 900, "estimated": True}, {"index_end": 800}, 0),
    ],
)
def test_backward_index_count_excludes_explained_decreases(first, second, expected_count):
    rows = build_readings(
        [{"period_end": date(2020, 1, 20), **first}, {"period_end": date(2020, 2, 20), **second}]
    )
    assert compute_statistics(rows).counts["backward_indexes"].flagged_count == expected_count


@pytest.mark.parametrize(
    ("column", "value", "code"),
    [
        ("consumption", -5.0, "negative_amounts"),
        ("consumption", 15_000.0, "impossible_amounts"),
        ("consumption", 99_999.0, "placeholder_amounts"),
        ("period_start", date(1800, 1, 1), "impossible_periods"),
    ],
)
def test_invalid_reading_alert_requires_min_fraction(column, value, code):
    rows = build_bills().with_columns(period_start=PERIOD_END.dt.offset_by("-1mo"))
    for interval, expected in ((11, True), (5000, False)):
        corrupted = pl.when(pl.int_range(pl.len()) % interval == 0).then(value).otherwise(column)
        assert (code in list_alert_codes(rows.with_columns(corrupted.alias(column)))) == expected
