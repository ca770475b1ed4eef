"""The sentences that accompany a loss estimate."""

from collections.abc import Iterator

from app.reporting.losses.schemas import AnnualLoss, BalanceTotal, SampleSummary
from app.reporting.number_formats import format_amount, format_money
from models.i18n.translation import gettext
from models.loss_estimation.estimator import MIN_SAMPLE_SIZE


def format_interval(interval: tuple[float, float] | None, *, is_money: bool = False) -> str:
    """Format the bounds of `interval`, or return an empty string for None."""
    if interval is None:
        return ""
    low, high = map(format_money if is_money else format_amount, interval)
    return gettext("{low} to {high}", low=low, high=high)


def describe_balance(balance: BalanceTotal, unit: str) -> str:
    """Describe the energy balance's total. `unit` is translated."""
    return gettext(
        "The energy balance leaves {energy:,.0f} {unit} a year unexplained, in areas with "
        "{customers:,} customers. That includes what inspections miss, and any error in the "
        "technical loss.",
        energy=balance.energy,
        unit=unit,
        customers=balance.customers,
    )


def iter_notes(total: AnnualLoss, sample: SampleSummary) -> Iterator[str]:
    """Yield why there is no total, if so, and then what the estimate omits or assumes."""
    if total.inspections < MIN_SAMPLE_SIZE:
        yield gettext(
            "The loss cannot be estimated yet. It takes {minimum:,} random inspections from the "
            "last year's campaigns, and there are {count:,}. Give campaigns a random share.",
            minimum=MIN_SAMPLE_SIZE,
            count=total.inspections,
        )
    elif total.energy is None:
        yield gettext(
            "The total cannot be estimated yet, since the random leads were drawn from some "
            "regions only. Further random inspections needed, from a campaign without filters: "
            "{count:,}.",
            count=total.inspections_needed,
        )
    if sample.filtered:
        yield gettext(
            "Random leads left out because their campaign had a filter other than by region: "
            "{count:,}.",
            count=sample.filtered,
        )
    if sample.without_outcome:
        yield gettext(
            "Random leads that are unvisited, without access or inconclusive: {count:,}. If they "
            "hide more losses than similar customers do, the estimate is too low.",
            count=sample.without_outcome,
        )
    if total.inspections < MIN_SAMPLE_SIZE:
        return
    if sample.without_recovered:
        yield gettext(
            "Losses without recovered energy, whose size is modelled: {count:,} of {total:,}. "
            "Accept their back-bills to narrow the interval.",
            count=sample.without_recovered,
            total=total.losses_found,
        )
    yield gettext(
        "The estimate omits losses that an inspector misses, connections that are on no record, "
        "and customers whom a recent inspection has cleared or repaired."
    )
