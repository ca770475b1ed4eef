"""The auxiliary variable: each customer's `probability` times their `size`.

`size` is `recoverable` plus its geometric mean in the customer's tariff. Without that term, a large
customer whose meter shows nothing has a size near zero, and one such loss dominates a sample.
"""

import polars as pl

CELL_KEYS = ["region_key", "tariff_key"]


def build_name_key(name: str) -> pl.Expr:
    """Build the key of the text column `name`: its lower case, and "" for null."""
    return pl.col(name).cast(pl.String).str.to_lowercase().fill_null("").alias(f"{name}_key")


def sum_cells(scores: pl.DataFrame) -> pl.DataFrame:
    """Sum a batch of customers by `CELL_KEYS`. Concatenated results are a population's cells.

    `scores` has `region`, `tariff`, `probability` (null without a model), `recoverable` and
    `is_settled`, which is true where a recent inspection has found or excluded a loss.
    """
    probability = pl.col("probability").fill_null(1) * ~pl.col("is_settled")
    recoverable = pl.col("recoverable")
    return scores.group_by(build_name_key("region"), build_name_key("tariff")).agg(
        region=pl.col("region").min(),
        customers=pl.len(),
        settled_customers=pl.sum("is_settled"),
        log_recoverable=recoverable.log1p().sum(),
        moment_0=probability.sum(),
        moment_1=(probability * recoverable).sum(),
        moment_2=(probability * recoverable**2).sum(),
    )


def sum_regions(cells: pl.DataFrame, price: pl.Expr) -> pl.DataFrame:
    """Sum the results of `sum_cells` by `region_key`, in its order.

    `price` is the price of one unit, as an expression on `tariff_key`. The other columns are
    `region`, `customers`, `settled_customers`, and the sums over customers of `probability` times
    `size` (`auxiliary`), times `size` squared (`auxiliary_square`), and times `size` and the price
    (`auxiliary_money`).
    """
    base = _build_base_size().over("tariff_key")
    moments = [pl.col(f"moment_{order}") for order in range(3)]
    auxiliary = moments[1] + base * moments[0]
    cells = cells.with_columns(
        auxiliary=auxiliary,
        auxiliary_square=moments[2] + 2 * base * moments[1] + base**2 * moments[0],
        auxiliary_money=auxiliary * price,
    )
    sums = pl.sum("customers", "settled_customers", "^auxiliary.*$")
    return cells.group_by("region_key").agg(pl.min("region"), sums).sort("region_key")


def add_sizes(sample: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    """Add `size` to `sample`, which has `tariff` and `recoverable`. See `sum_cells` for `cells`."""
    bases = cells.group_by("tariff_key").agg(base=_build_base_size())
    base = build_name_key("tariff").replace_strict(
        bases["tariff_key"], bases["base"], default=cells.select(_build_base_size()).item()
    )
    return sample.with_columns(size=pl.col("recoverable") + base)


def _build_base_size() -> pl.Expr:
    return (pl.sum("log_recoverable") / pl.sum("customers")).exp()
