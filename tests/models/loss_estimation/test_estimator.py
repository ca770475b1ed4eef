"""The loss estimator, on figures that can be worked out by hand."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from models.back_billing.schemas import BackBillSettings
from models.loss_estimation.annual_rates import add_loss_months
from models.loss_estimation.auxiliary import add_sizes, sum_cells, sum_regions
from models.loss_estimation.estimator import LossEstimator

# Each region has 10,000 customers with a probability of 0.1 and a size of 1,000.
REGIONS = pl.DataFrame({"region_key": ["north", "south"]}).with_columns(
    auxiliary=1e6, auxiliary_square=1e9
)
ALL_REGIONS = np.ones(2, bool)


def build_sample(count, loss_count, region_key="north", recovered=500.0, size=1000.0, months=12):
    return pl.DataFrame({"loss": np.arange(count) < loss_count}).with_columns(
        region_key=pl.lit(region_key),
        recovered=pl.when("loss").then(pl.lit(recovered, pl.Float64)),
        loss_months=float(months),
        probability=0.1,
        size=size,
    )


def estimate_total(*samples):
    return LossEstimator.fit(pl.concat(samples), REGIONS).estimate_loss(ALL_REGIONS)


def test_total_is_the_sample_ratio_times_the_population_sum():
    # 5% of 20,000 customers lose 500 each, in a year or in half of one.
    assert estimate_total(build_sample(400, 20)).energy == pytest.approx(500_000)
    assert estimate_total(build_sample(400, 20, months=6)).energy == pytest.approx(1_000_000)


def test_large_customer_counts_relative_to_its_size():
    large = build_sample(1, 1, recovered=500_000.0, size=1e6)
    assert estimate_total(build_sample(399, 19), large).energy == pytest.approx(500_000)


def test_mistyped_recovered_is_clipped_to_ten_times_the_size():
    mistyped = build_sample(1, 1, recovered=1e12)
    total = estimate_total(build_sample(399, 20), mistyped)
    assert total.energy == pytest.approx((20 * 0.5 + 10) / 40 * 2e6)


def test_missing_recovered_is_imputed_and_widens_the_interval():
    measured = estimate_total(build_sample(400, 20))
    imputed = estimate_total(build_sample(400, 20, recovered=None))
    assert imputed.energy == pytest.approx(measured.energy)
    assert imputed.low < 0.8 * measured.low
    # The mean of 5 at 1.5 of their size, and of the prior's 5 at 0.5.
    mixed = estimate_total(
        build_sample(200, 5, recovered=1500.0), build_sample(200, 5, recovered=0)
    )
    assert mixed.energy == pytest.approx((5 * 1.5 + 5 * 1.0) / 40 * 2e6)


def test_sample_without_losses_gives_an_upper_bound():
    # 3.689 is the upper 97.5% bound of a Poisson mean after no event.
    expected_high = 3.689 / 40 * 2e6 / 0.9
    assert estimate_total(build_sample(400, 0)) == pytest.approx((0, 0, expected_high), rel=1e-3)


def test_regions_add_up_and_follow_their_own_sample_as_it_grows():
    def estimate_regions(scale):
        sample = pl.concat(
            [build_sample(100 * scale, 10 * scale), build_sample(50 * scale, 0, "south")]
        )
        estimator = LossEstimator.fit(sample, REGIONS)
        north, south = map(estimator.estimate_region_loss, ("north", "south"))
        total = estimator.estimate_loss(ALL_REGIONS)
        assert north.energy + south.energy == pytest.approx(total.energy)
        return north.energy, south.energy

    assert estimate_regions(1)[1] > 250_000
    assert estimate_regions(500) == pytest.approx((500_000, 0), abs=10_000)


def test_region_without_inspections_has_the_common_ratio_and_a_wider_interval():
    estimator = LossEstimator.fit(build_sample(4000, 200), REGIONS)
    north, south = map(estimator.estimate_region_loss, ("north", "south"))
    assert south.energy == pytest.approx(north.energy)
    assert south.low < 0.8 * north.low


def test_interval_covers_heavy_tailed_losses():
    rng = np.random.default_rng(0)
    covered_count = 0
    for _ in range(100):
        is_loss = rng.random(300) < 0.04
        recovered = rng.lognormal(np.log(500) - 0.5, 1, 300) * is_loss
        total = estimate_total(build_sample(300, 0).with_columns(loss=is_loss, recovered=recovered))
        covered_count += total.low <= 0.04 * 500 * 20_000 <= total.high
    assert covered_count >= 93


def test_size_adds_the_tariffs_geometric_mean_and_settled_customers_lose_nothing():
    scores = pl.DataFrame(
        {
            "region": ["North", "NORTH", "North", None],
            "tariff": ["home", "Home", "shop", "shop"],
            "probability": [0.1, 0.5, 0.2, 0.9],
            "recoverable": [9.0, 999.0, 4999.0, 4999.0],
            "is_settled": [False, False, False, True],
        }
    )
    cells = pl.concat(map(sum_cells, scores.iter_slices(1)))
    assert add_sizes(scores, cells)["size"].to_list() == pytest.approx([109, 1099, 9999, 9999])
    price = pl.when(tariff_key="shop").then(2).otherwise(1)
    unknown, north = sum_regions(cells, price).to_dicts()
    assert (unknown["region"], unknown["auxiliary"], north["customers"]) == (None, 0, 3)
    assert north["auxiliary"] == pytest.approx(10.9 + 549.5 + 1999.8)
    assert north["auxiliary_money"] == pytest.approx(10.9 + 549.5 + 2 * 1999.8)
    assert north["auxiliary_square"] == pytest.approx(0.1 * 109**2 + 0.5 * 1099**2 + 0.2 * 9999**2)


@pytest.mark.parametrize(
    ("billed_days", "fall", "age", "settings", "expected"),
    [
        (487, -0.9, 4.0, {}, 16),
        (None, -0.9, 4.0, {}, 6),
        (None, -0.9, 20.0, {}, 12),
        (None, -0.9, 20.0, {"max_months": 36}, 22),
        (None, -0.9, 0.0, {}, 3),
        (None, -0.2, 4.0, {}, 12),
        (None, float("nan"), float("nan"), {"max_months": 36, "months_without_onset": 6}, 6),
    ],
)
def test_loss_months(billed_days, fall, age, settings, expected):
    sample = pl.select(
        billed_days=pl.lit(billed_days, pl.Int32),
        step_down_vs_peers=fall,
        months_since_step_vs_peers=age,
        as_of=date(2025, 1, 1),
        inspected_on=date(2025, 3, 3),
    )
    months = add_loss_months(sample, BackBillSettings(**settings))["loss_months"].item()
    assert months == pytest.approx(expected, abs=0.01)
