"""The names of the verdicts, and the sentence that explains each."""

from collections.abc import Mapping
from typing import Any

from app.campaigns.stored_messages import StoredMessages, render_why
from models.i18n.translation import TranslatedNames, gettext_noop

VERDICT_NAMES = TranslatedNames(
    too_early=gettext_noop("Too early"),
    rose=gettext_noop("Rose"),
    unclear=gettext_noop("No clear change"),
    did_not_rise=gettext_noop("Did not rise"),
    fell_again=gettext_noop("Fell again"),
    no_baseline=gettext_noop("Nothing to compare"),
    no_supply=gettext_noop("Supply ended"),
    new_holder=gettext_noop("Holder changed"),
    net_metering=gettext_noop("Generates now"),
    reinspected=gettext_noop("Inspected again"),
    overturned=gettext_noop("Overturned"),
    overbilled=gettext_noop("Was overbilled"),
)
# For the verdicts that rest on no figures.
_EXPLANATIONS = TranslatedNames(
    too_early=gettext_noop("Too few months have been read since the repair"),
    no_baseline=gettext_noop(
        "There are too few actual readings from before the repair, or too few customers to compare "
        "with"
    ),
    no_supply=gettext_noop("The customer is disconnected, or the contract has ended"),
    new_holder=gettext_noop("The supply has had a new holder since the repair"),
    net_metering=gettext_noop("The customer has begun to generate, which lowers the readings"),
    reinspected=gettext_noop("A later inspection takes the place of this follow-up"),
    overturned=gettext_noop("The outcome is no longer a loss. Its amounts stay on record"),
    overbilled=gettext_noop("The recovered energy is negative, so no rise is expected"),
)


def describe_comparison(case: Mapping[str, Any]) -> StoredMessages:
    """Return the message of a `case` whose `verdict` rests on its windows, as a lead's `why`."""
    latest = case["latest"]
    values = {
        "day": str(case["inspected_on"]),
        "months": f"{latest['first_month']}/{latest['last_month']}",
        "before": case["baseline"]["level"],
        "latest": latest["level"],
    }
    if case["peak"]:
        values["peak"] = case["peak"]["level"]
    return {f"follow_up.{case['verdict']}": values}


def explain_verdict(case: Mapping[str, Any]) -> str:
    """Return the sentence that explains the `verdict` of `case`, in the current language."""
    return _EXPLANATIONS.get(case["verdict"]) or render_why(describe_comparison(case))
