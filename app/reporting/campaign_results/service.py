"""Compute a campaign's results from its leads' outcomes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from sqlalchemy import Connection, select

from app.campaigns.fieldwork.outcomes import list_lead_states
from app.campaigns.fieldwork.schemas import LeadState
from app.campaigns.service import get_campaign
from app.campaigns.tables import leads as leads_table
from app.db.database import Database
from app.records.snapshot import CustomerSnapshot
from app.reporting.campaign_results.lead_money import LeadMoney
from app.reporting.campaign_results.money import describe_money
from app.reporting.campaign_results.schemas import (
    CampaignResults,
    GroupStatistics,
    Lift,
    LossTypeStatistics,
)
from app.reporting.campaign_results.selection_rates import compute_selection_breakdown
from app.reporting.campaign_results.statistics import (
    compute_lead_statistics,
    compute_rate_ratio,
    format_rate_ratio,
    group_leads,
)
from app.reporting.number_formats import format_money
from models.core.types import UNITS
from models.i18n.translation import gettext


def get_results(
    database: Database, connection: Connection, campaign_id: int, *, by: str | None = None
) -> CampaignResults:
    """Return a campaign's results, with selection rates by the customer attribute `by`."""
    campaign = get_campaign(connection, campaign_id)
    all_leads = list_lead_states(connection, campaign_id)
    # A removed lead counts only for the cost of any attempt without access.
    leads = [lead for lead in all_leads if lead.state != "removed" or lead.visits]
    money = LeadMoney.load(connection, campaign, leads)
    snapshot = CustomerSnapshot(database, connection, campaign.utility)
    hits = [lead for lead in leads if lead.outcome == "ntl"]
    query = select(leads_table.c.rank, leads_table.c.customer["region"].as_string())
    regions: dict[int, str | None] = dict(
        connection.execute(query.filter_by(campaign_id=campaign_id)).all()
    )

    def summarize_groups(key: Callable[[LeadState], str | None]) -> list[GroupStatistics]:
        return [
            GroupStatistics(group=name, **dict(compute_lead_statistics(members, money)))
            for name, members in group_leads(leads, key).items()
        ]

    results = CampaignResults(
        **dict(compute_lead_statistics(leads, money)),
        campaign_id=campaign_id,
        status=campaign.status,
        unit=UNITS[campaign.utility],
        states=Counter(lead.state for lead in all_leads),
        outcomes=Counter(
            lead.outcome for lead in leads if lead.outcome and lead.state != "removed"
        ),
        hits_without_recovery=sum(hit.recovered is None for hit in hits),
        lift=_compute_lift(leads, money),
        by_type=[
            _summarize_loss_type(members, money)
            for members in group_leads(hits, lambda hit: hit.ntl_type).values()
        ],
        by_region=summarize_groups(lambda lead: regions[lead.rank]),
        by_inspector=summarize_groups(lambda lead: lead.inspector),
        by_source=summarize_groups(lambda lead: lead.source),
        by=None
        if by is None
        else compute_selection_breakdown(snapshot, campaign, leads, money, by),
        summary=[],
    )
    results.summary = [*_describe_hit_rate(results), *_describe_recovery(results)]
    return results


def _summarize_loss_type(hits: Sequence[LeadState], money: LeadMoney) -> LossTypeStatistics:
    """Return the statistics of `hits`, which all have the same `ntl_type`."""
    matching_count = sum(
        hit.ntl_type is not None and hit.likely_type == hit.ntl_type for hit in hits
    )
    return LossTypeStatistics(
        ntl_type=hits[0].ntl_type,
        foreseen=matching_count,
        **dict(compute_lead_statistics(hits, money)),
    )


def _compute_lift(leads: Sequence[LeadState], money: LeadMoney) -> Lift | None:
    """Return the lift, or None unless both targeted and random leads have been decided."""
    targeted = compute_lead_statistics([lead for lead in leads if lead.source != "random"], money)
    random = compute_lead_statistics([lead for lead in leads if lead.source == "random"], money)
    if not targeted.decided or not random.decided:
        return None
    ratio = compute_rate_ratio(targeted.hits, targeted.decided, random.hits, random.decided)
    return Lift(**dict(ratio), targeted=targeted, random=random)


def _describe_hit_rate(results: CampaignResults) -> Iterator[str]:
    if results.interval is None:
        yield gettext(
            "None of the {leads:,} leads is decided yet, so there is no hit rate.",
            leads=results.leads,
        )
        return
    low, high = results.interval
    values = {**dict(results), "low": low, "high": high}
    if results.predicted is None:
        yield gettext(
            "A loss was found at {hits:,} of {decided:,} decided leads: {hit_rate:.1%} "
            "(95% interval {low:.1%} to {high:.1%}).",
            **values,
        )
    else:
        yield gettext(
            "A loss was found at {hits:,} of {decided:,} decided leads: {hit_rate:.1%} "
            "(95% interval {low:.1%} to {high:.1%}), against {predicted:.1%} predicted.",
            **values,
        )
    if (undecided_count := results.leads - results.decided) > 0:
        yield gettext(
            "That leaves out {count:,} of {leads:,} leads, which are not decided.",
            count=undecided_count,
            leads=results.leads,
        )
    yield _describe_lift(results.lift)


def _describe_lift(lift: Lift | None) -> str:
    if lift is None:
        return gettext(
            "Without decided leads of both kinds, targeted and random, the lift is not known."
        )
    counts_text = gettext(
        "Targeted leads found {hits:,} in {decided:,}, and random ones {random_hits:,} in "
        "{random_decided:,}",
        hits=lift.targeted.hits,
        decided=lift.targeted.decided,
        random_hits=lift.random.hits,
        random_decided=lift.random.decided,
    )
    low, high = lift.interval
    is_inconclusive = low <= 1 and (high is None or high >= 1)
    ratio_text = f": {format_rate_ratio(lift)}" if lift.targeted.hits or lift.random.hits else ""
    caveat = " " + gettext("The difference may be chance.") if is_inconclusive else ""
    return f"{counts_text}{ratio_text}.{caveat}"


def _describe_recovery(results: CampaignResults) -> Iterator[str]:
    energy = {"energy": results.recovered, "unit": gettext(results.unit)}
    if results.visits and results.net_value is None:
        yield gettext("Recovered: {energy:,.0f} {unit}.", **energy)
    elif results.visits:
        yield gettext(
            "Recovered: {energy:,.0f} {unit}, worth {revenue}. Less {cost} for the visits, that "
            "leaves {net_value}.",
            **energy,
            revenue=format_money(results.revenue),
            cost=format_money(results.cost),
            net_value=format_money(results.net_value),
        )
    yield from describe_money(results)
    if results.hits_without_recovery:
        yield gettext(
            "No recovery is stated for {count:,} of the losses.",
            count=results.hits_without_recovery,
        )
