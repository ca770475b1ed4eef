"""Conversion of a confirmed loss's `recovered`, which covers its billed period, to a year."""

import polars as pl

from models.back_billing.schemas import BackBillSettings

DAYS_PER_MONTH = 365.25 / 12
# A smaller fall against similar customers is too often chance to date a loss.
MIN_DATING_FALL = 0.4
# A shorter period would multiply the error of `recovered`, and of its date, by more than 4.
MIN_LOSS_MONTHS = 3
DATING_FEATURES = ("step_down_vs_peers", "months_since_step_vs_peers")


def add_loss_months(sample: pl.DataFrame, settings: BackBillSettings) -> pl.DataFrame:
    """Add `loss_months`, the length of the period that each row's `recovered` would cover.

    It is that of an accepted back-bill, else the time since a clear fall in consumption, else the
    period that `settings` bill without an onset.

    Args:
        sample: Has `billed_days` (null without an accepted back-bill), `inspected_on`, and
            `DATING_FEATURES` as of `as_of`.
    """
    fall, age = (pl.col(name).fill_nan(None) for name in DATING_FEATURES)
    delay = (pl.col("inspected_on") - pl.col("as_of")).dt.total_days() / DAYS_PER_MONTH
    dated_months = pl.when(fall <= -MIN_DATING_FALL).then((age + delay).clip(MIN_LOSS_MONTHS))
    assumed_months = pl.coalesce(dated_months, settings.months_without_onset or settings.max_months)
    return sample.with_columns(
        loss_months=pl.coalesce(
            (pl.col("billed_days") / DAYS_PER_MONTH).clip(1),
            assumed_months.clip(upper_bound=settings.max_months),
        )
    )
