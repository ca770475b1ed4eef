"""What every page, report and export shows of a lead: its ranked value, source and reasons."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from app.campaigns.schemas import EVIDENCE_SOURCES, Campaign, Lead
from app.modeling.scoring.schemas import Score
from app.reporting.number_formats import format_amount, format_money, format_probability
from models.core.display_names import LOSS_TYPE_NAMES, UNIT_NAMES
from models.explanations.reasons import Reason
from models.explanations.shown_reasons import list_shown_reasons
from models.i18n.translation import TranslatedNames, gettext, gettext_noop

# The sources whose leads are not selected for their rank.
SOURCE_NAMES = TranslatedNames(
    random=gettext_noop("Random sample"),
    tip=gettext_noop("Tip"),
    rule=gettext_noop("Rule"),
    unbilled=gettext_noop("No active contract"),
    balance=gettext_noop("Transformer imbalance"),
    follow_up=gettext_noop("Follow-up"),
)
# What follows a ranked value. A score's key is its likeliest type.
_LABELS = TranslatedNames(
    MT=gettext_noop("chance of meter tampering"),
    BM=gettext_noop("chance of a bypassed meter"),
    FB=gettext_noop("chance of a fault"),
    unknown=gettext_noop("chance of the likeliest type of loss"),
    any_loss=gettext_noop("chance of a loss"),
    recovery=gettext_noop("expected recovery"),
    net_value=gettext_noop("expected net value"),
    points=gettext_noop("points of 100"),
)
_RANKING_DESCRIPTIONS = TranslatedNames(
    score=gettext_noop("Ranked by score: the chance of the likeliest type of loss."),
    probability=gettext_noop("Ranked by the chance of any loss."),
    value=gettext_noop(
        "Ranked by expected recovery: the chance of a loss times the energy to recover."
    ),
    net_value=gettext_noop(
        "Ranked by expected net value: the expected recovery at the price of each tariff, less "
        "the cost of the visit."
    ),
)
# The categories whose onset shows in a chart of consumption, in order of preference.
CHARTED_CATEGORIES = (
    *("unbilled_consumption", "consumption_drop", "zero_consumption", "flat_readings"),
    *("estimated_readings", "transformer_imbalance"),
)


@dataclass(frozen=True)
class LabelledValue:
    """A formatted number, and the words that follow it."""

    value: str
    label: str

    def __str__(self) -> str:
        return f"{self.value} {self.label}"


@dataclass(frozen=True)
class LeadDisplay:
    """The parts of a lead that pages show."""

    # The number by which the list is ordered. None if the lead does not store it.
    ranked_value: LabelledValue | None
    # Estimates that `ranked_value` does not state.
    details: list[str]
    # Both are None for a lead that was selected for its rank.
    source_name: str | None
    why: str | None
    reasons: list[Reason]
    onset: date | None


def build_lead_display(lead: Lead, campaign: Campaign) -> LeadDisplay:
    """Return what to show of `lead` in a list of the leads of `campaign`."""
    ranked_value = _format_ranked_value(lead, _get_rank_by(campaign))
    source_name = SOURCE_NAMES.get(lead.source)
    reasons = list_shown_reasons(lead.reasons)
    if lead.source in EVIDENCE_SOURCES:
        # `why` states the first reason.
        reasons = list_shown_reasons(lead.reasons[1:])
    return LeadDisplay(
        ranked_value=ranked_value,
        details=_list_details(lead, ranked_value),
        source_name=source_name,
        why=lead.why.rstrip(".") if source_name else None,
        # A fall comes first whatever its contribution, because it is what the chart shows.
        reasons=sorted(reasons, key=lambda reason: reason.category != "consumption_drop"),
        onset=find_chart_onset(lead.reasons),
    )


def describe_ranking(campaign: Campaign) -> str:
    """Return the sentence that says by which number the leads of `campaign` are ordered."""
    rank_by = _get_rank_by(campaign)
    if campaign.model_id is not None:
        return _RANKING_DESCRIPTIONS[rank_by]
    if rank_by == "net_value":
        return gettext(
            "Ranked by points for signs of a loss, times the energy to recover at the price of "
            "each tariff. Points are no probability."
        )
    if rank_by == "value":
        return gettext(
            "Ranked by points for signs of a loss, times the energy to recover. Points are no "
            "probability."
        )
    return gettext("Ranked by points for signs of a loss. Points are no probability.")


def find_chart_onset(reasons: Sequence[Reason]) -> date | None:
    """Return the onset to mark on a chart of consumption, or None if no shown reason has one."""
    onsets = {reason.category: reason.onset for reason in list_shown_reasons(reasons)}
    return next(filter(None, map(onsets.get, CHARTED_CATEGORIES)), None)


def format_score(score: Score) -> LabelledValue:
    """Return `score.score`, labelled with what it is the chance of."""
    if score.model_id is None:
        return LabelledValue(f"{100 * score.score:.0f}", _LABELS["points"])
    has_types = any(value is not None for value in (score.score_mt, score.score_bm, score.score_fb))
    label = _LABELS[(score.likely_type or "unknown") if has_types else "any_loss"]
    return LabelledValue(format_probability(score.score), label)


def _get_rank_by(campaign: Campaign) -> str:
    """Return the request's `rank_by`, or `net_value` where tariffs weight a ranking by value."""
    rank_by = str(campaign.request.get("rank_by", "score"))
    has_tariff_prices = campaign.prices and campaign.prices.tariff_prices
    return "net_value" if rank_by == "value" and has_tariff_prices else rank_by


def _format_ranked_value(lead: Lead, rank_by: str) -> LabelledValue | None:
    if rank_by == "net_value":
        if lead.net_value is None:
            return None
        return LabelledValue(format_money(lead.net_value), _LABELS["net_value"])
    if rank_by == "value":
        if lead.expected_recovery is None:
            return None
        amount = f"{format_amount(lead.expected_recovery)} {UNIT_NAMES[lead.utility]}"
        return LabelledValue(amount, _LABELS["recovery"])
    # The model's score omits direct evidence, so those leads are ordered by their probability.
    if lead.probability is not None and (
        rank_by == "probability" or lead.source in EVIDENCE_SOURCES
    ):
        return LabelledValue(format_probability(lead.probability), _LABELS["any_loss"])
    return format_score(lead)


def _list_details(lead: Lead, ranked_value: LabelledValue | None) -> list[str]:
    label = ranked_value.label if ranked_value else None
    details = []
    if lead.probability is not None and label != _LABELS["any_loss"]:
        chance = format_probability(lead.probability)
        details.append(gettext("Chance of any loss: {chance}", chance=chance))
    if lead.likely_type and label != _LABELS[lead.likely_type]:
        details.append(gettext("Likeliest type: {name}", name=LOSS_TYPE_NAMES[lead.likely_type]))
    if lead.expected_recovery is not None and label != _LABELS["recovery"]:
        amount, unit = format_amount(lead.expected_recovery), UNIT_NAMES[lead.utility]
        details.append(gettext("Expected recovery: {amount} {unit}", amount=amount, unit=unit))
    if lead.net_value is not None and label != _LABELS["net_value"]:
        details.append(gettext("Net value: {money}", money=format_money(lead.net_value)))
    return details
