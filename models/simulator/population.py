"""The simulated customers: their location, tariff, baseline consumption and theft risk."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from models.core.arrays import FloatArray, IntArray

CUSTOMERS_PER_TRANSFORMER = 40
TRANSFORMERS_PER_DISTRICT = 12

REGIONS = pl.DataFrame(
    [
        # `inspection_weight` is the region's inspection rate, relative to the average.
        ("Capital", 0.30, "Csa", 40.42, -3.70, 0.18, 0.16, 1.0, 1.0),
        ("Coast", 0.22, "Csa", 39.47, -0.45, 0.08, 0.24, 1.1, 0.8),
        ("South", 0.18, "BSh", 37.39, -5.98, 0.06, 0.34, 1.5, 2.0),
        ("North", 0.14, "Cfb", 43.15, -2.93, 0.24, 0.02, 0.6, 0.5),
        ("Plateau", 0.10, "BSk", 41.65, -4.72, 0.28, 0.08, 0.9, 0.7),
        ("Highlands", 0.06, "Dfb", 42.55, 0.50, 0.38, 0.00, 0.7, 0.3),
    ],
    schema=[
        *("region", "fraction", "climate_class", "latitude", "longitude"),
        *("heating", "cooling", "risk", "inspection_weight"),
    ],
    orient="row",
)
TARIFFS = pl.DataFrame(
    [
        ("domestic", 0.76, 230.0, 0.55, 1.0, 1.0),
        ("domestic_night", 0.10, 380.0, 0.50, 1.3, 0.7),
        ("commercial", 0.12, 1100.0, 0.80, 0.7, 1.5),
        ("industrial", 0.02, 7500.0, 0.95, 0.2, 1.0),
    ],
    schema=["tariff", "fraction", "median_kwh", "sigma", "seasonality", "risk"],
    orient="row",
)
POWER_STEPS_KW = np.array([2.3, 3.45, 4.6, 5.75, 6.9, 9.2, 15, 20, 30, 50, 100, 250, 500, 1000])


@dataclass(frozen=True)
class Population:
    """The constant properties of the customers. Arrays have shape (customers,)."""

    records: pl.DataFrame  # The customer columns that never change.
    region: IntArray  # Index into `REGIONS`.
    transformer: IntArray
    baseline_kwh: FloatArray  # Electricity consumption in an average month.
    heating: FloatArray
    cooling: FloatArray
    risk: FloatArray  # Relative probability of theft, with a mean of 1.
    inspection_weight: FloatArray


def draw_population(rng: np.random.Generator, size: int) -> Population:
    """Draw `size` customers, grouped into transformers, districts and regions."""
    transformer = np.arange(size) // CUSTOMERS_PER_TRANSFORMER
    district = transformer // TRANSFORMERS_PER_DISTRICT
    transformer_count = transformer[-1] + 1
    district_count = district[-1] + 1
    district_quantiles = (np.arange(district_count) + 0.5) / district_count
    region = np.searchsorted(REGIONS["fraction"].cum_sum().to_numpy(), district_quantiles)[district]
    regions = REGIONS[region]
    tariffs = TARIFFS[rng.choice(TARIFFS.height, size, p=TARIFFS["fraction"].to_numpy())]

    deprivation = rng.normal(size=district_count)
    unemployment = (11 + 3.5 * deprivation + rng.normal(0, 2, district_count)).clip(2)
    income = 24_000 * np.exp(-0.2 * deprivation + rng.normal(0, 0.1, district_count))
    local_risk = 0.35 * deprivation[district] + rng.normal(0, 0.55, transformer_count)[transformer]
    risk = (regions["risk"] * tariffs["risk"]).to_numpy() * np.exp(local_risk)
    risk *= rng.lognormal(0, 0.7, size)
    baseline_kwh = tariffs["median_kwh"].to_numpy() * rng.lognormal(0, tariffs["sigma"].to_numpy())
    peak_kw = (
        baseline_kwh / 70 * rng.lognormal(0, 0.35, size) * (baseline_kwh / 230).clip(1) ** -0.3
    )

    def draw_coordinates(centre: pl.Series) -> FloatArray:
        offsets = rng.normal(0, 0.25, district_count)[district] + rng.normal(0, 0.0007, size)
        offsets += rng.normal(0, 0.008, transformer_count)[transformer]
        return np.asarray(centre.to_numpy() + offsets).round(5)

    records = pl.select(
        customer_id=_format_ids("C", np.arange(size), 7),
        region=regions["region"],
        district=_format_ids("D", district, 4),
        tariff=tariffs["tariff"],
        contracted_power_kw=POWER_STEPS_KW[np.searchsorted(POWER_STEPS_KW[:-1], peak_kw)],
        transformer_id=_format_ids("T", transformer, 6),
        latitude=draw_coordinates(regions["latitude"]),
        longitude=draw_coordinates(regions["longitude"]),
        median_income=income.round(-2).astype(np.int64)[district],
        unemployment_rate=unemployment.round(1)[district],
        climate_class=regions["climate_class"],
    )
    seasonality = tariffs["seasonality"].to_numpy()
    return Population(
        records=records,
        region=region,
        transformer=transformer,
        baseline_kwh=baseline_kwh,
        heating=regions["heating"].to_numpy() * seasonality * rng.lognormal(-0.2, 0.7, size),
        cooling=regions["cooling"].to_numpy() * seasonality * rng.lognormal(-0.2, 0.7, size),
        risk=risk / risk.mean(),
        inspection_weight=regions["inspection_weight"].to_numpy(),
    )


def _format_ids(prefix: str, indices: IntArray, digit_count: int) -> pl.Series:
    return prefix + pl.Series(indices + 1).cast(pl.String).str.zfill(digit_count)
