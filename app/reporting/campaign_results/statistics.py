"""Statistics over sets of leads."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

from app.campaigns.fieldwork.schemas import LeadState
from app.reporting.campaign_results.lead_money import LeadMoney
from app.reporting.campaign_results.schemas import LeadStatistics, RateRatio
from models.core.types import LABEL_OUTCOMES
from models.i18n.translation import gettext
from models.metrics.confidence_intervals import compute_ratio_interval


def compute_lead_statistics(leads: Sequence[LeadState], money: LeadMoney) -> LeadStatistics:
    """Return the outcome statistics of `leads`."""
    from models.metrics.ranking import compute_wilson_interval

    decided = [lead for lead in leads if lead.outcome in LABEL_OUTCOMES]
    hits = [lead for lead in decided if lead.outcome == "ntl"]
    probabilities = [lead.probability for lead in decided if lead.probability is not None]
    return LeadStatistics(
        leads=sum(lead.state != "removed" for lead in leads),
        visits=sum(lead.visits for lead in leads),
        decided=len(decided),
        hits=len(hits),
        hit_rate=len(hits) / len(decided) if decided else None,
        interval=compute_wilson_interval(len(hits), len(decided)) if decided else None,
        # A mean over a subset of the decided leads is not comparable with `hit_rate`.
        predicted=fmean(probabilities)
        if probabilities and len(probabilities) == len(decided)
        else None,
        recovered=sum(hit.recovered or 0 for hit in hits),
        **dict(money.sum_leads(leads)),
    )


def group_leads(
    leads: Iterable[LeadState], key: Callable[[LeadState], str | None]
) -> dict[str | None, list[LeadState]]:
    """Group `leads` by `key`, in ascending key order with None last."""
    groups = defaultdict(list)
    for lead in leads:
        groups[key(lead)].append(lead)
    return {name: groups[name] for name in sorted(groups, key=lambda name: (name is None, name))}


def compute_rate_ratio(
    count: int, total: int, reference_count: int, reference_total: int
) -> RateRatio:
    """Return `count / total` relative to the reference rate, with its 95% interval."""
    return RateRatio(
        ratio=count * reference_total / (total * reference_count) if reference_count else None,
        interval=compute_ratio_interval(count, total, reference_count, reference_total),
    )


def format_rate_ratio(ratio: RateRatio) -> str:
    """Format `ratio` as a phrase such as `2.0 times as often (95% interval 1.2 to 3.1)`."""
    low, high = ratio.interval
    if ratio.ratio is None:
        return gettext(
            "at least {low:.1f} times as often (the lower end of a 95% interval)", low=low
        )
    return gettext(
        "{ratio:.1f} times as often (95% interval {low:.1f} to {high:.1f})",
        ratio=ratio.ratio,
        low=low,
        high=high,
    )
