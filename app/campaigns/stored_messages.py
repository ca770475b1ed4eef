"""A campaign's notes and a lead's `why`, stored as codes and values and rendered on reading."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

from models.core.types import UNITS
from models.explanations.sentences import format_dates, format_number
from models.i18n.language import SOURCE_LANGUAGE, get_language
from models.i18n.lazy import render_text
from models.i18n.translation import gettext, gettext_noop

# The values of each message by its code, in order. Erasure redacts no JSON keys, so codes survive.
type StoredMessages = dict[str, dict[str, Any]]

# Stored campaigns are rendered from these codes and placeholders, so never remove or rename them.
_TEMPLATES = {
    # A lead's `why`.
    "random": gettext_noop("Drawn at random, to measure what the ranking adds"),
    "tip": gettext_noop("A tip: {note}"),
    "rule": gettext_noop("Meets the rule {rule}"),
    "rank.score": gettext_noop("Number {rank} by score"),
    "rank.probability": gettext_noop("Number {rank} by probability"),
    "rank.value": gettext_noop("Number {rank} by value"),
    "rank.unsupervised": gettext_noop("Number {rank} by signs of a loss, with no model"),
    "region_rank.score": gettext_noop("Number {rank} by score in {region}"),
    "region_rank.probability": gettext_noop("Number {rank} by probability in {region}"),
    "region_rank.value": gettext_noop("Number {rank} by value in {region}"),
    "region_rank.unsupervised": gettext_noop(
        "Number {rank} by signs of a loss, with no model in {region}"
    ),
    "deprioritized": gettext_noop(
        "Selected only because no other customer was left: an inactive contract or an earlier "
        "visit explains the readings"
    ),
    "balance": gettext_noop(
        "Transformer {transformer} supplies more than its meters record, and the gap follows this "
        "meter: about {energy} {unit} a day {period}"
    ),
    "contract_end": gettext_noop(
        "Contract ended on {day:day}, but still consuming: {energy} {unit} since then"
    ),
    "contract_end.visited": gettext_noop(
        "Contract ended on {day:day}, but still consuming: {energy} {unit} since the visit of "
        "{visit_day:day}"
    ),
    "disconnection": gettext_noop(
        "On record as disconnected since {day:day}, but still consuming: {energy} {unit} since then"
    ),
    "disconnection.visited": gettext_noop(
        "On record as disconnected since {day:day}, but still consuming: {energy} {unit} since the "
        "visit of {visit_day:day}"
    ),
    "follow_up.did_not_rise": gettext_noop(
        "Consumption did not rise after the loss found on {day:day}: it was {before:.0%} of what "
        "similar customers use, and {latest:.0%} {months}"
    ),
    "follow_up.fell_again": gettext_noop(
        "Consumption fell again after the loss found on {day:day}: it rose from {before:.0%} to "
        "{peak:.0%} of what similar customers use, and was {latest:.0%} {months}"
    ),
    # These two explain cases that are not leads.
    "follow_up.rose": gettext_noop(
        "Consumption rose after the loss found on {day:day}: it was {before:.0%} of what similar "
        "customers use, and {latest:.0%} {months}"
    ),
    "follow_up.unclear": gettext_noop(
        "Consumption rose too little to tell after the loss found on {day:day}: it was "
        "{before:.0%} of what similar customers use, and {latest:.0%} {months}"
    ),
    # A campaign's notes.
    "shortfall": gettext_noop(
        "Only {size:,} of the {requested_size:,} leads were found, within any quotas. "
        "{matching:,} customers meet the filters; {recently_inspected:,} were inspected lately, "
        "{in_open_campaigns:,} are in open campaigns, {do_not_visit:,} must not be visited, "
        "{unread:,} are unread, and the oracle turned down {rejected_by_oracle:,}."
    ),
    "recently_removed": gettext_noop(
        "Customers left out because their lead was removed in the last {days:,} days: {count:,}."
    ),
    "unprofitable": gettext_noop(
        "Visits after the first {best_size:,} should cost more than they bring."
    ),
    "unknown_tariff": gettext_noop("No customer has the tariff {tariff}. Check its spelling."),
    "unbilled.assumed": gettext_noop(
        "Customers who consume without an active contract: {eligible:,} eligible, {selected:,} "
        "selected for it, assumed hit rate {rate:.0%}."
    ),
    "unbilled.measured": gettext_noop(
        "Customers who consume without an active contract: {eligible:,} eligible, {selected:,} "
        "selected for it, expected hit rate {rate:.0%} ({hits:,} of {visits:,} so far)."
    ),
    "balance.assumed": gettext_noop(
        "Meters behind a transformer's imbalance: {eligible:,} eligible, {selected:,} selected "
        "for it, assumed hit rate {rate:.0%}."
    ),
    "balance.measured": gettext_noop(
        "Meters behind a transformer's imbalance: {eligible:,} eligible, {selected:,} selected "
        "for it, expected hit rate {rate:.0%} ({hits:,} of {visits:,} so far)."
    ),
}


def render_why(messages: StoredMessages) -> str:
    """Render a lead's `why` in the current language."""
    return ". ".join(_render_messages(messages))


def render_notes(notes: Iterable[StoredMessages | str]) -> list[str]:
    """Render a campaign's notes in the current language. Version 0.1 stored them as text."""
    return [_render_note(note) for note in notes]


def _render_note(note: StoredMessages | str) -> str:
    match note:
        case str():
            return note
        # A message of the feed checks or of the scorer, from `dump_text`.
        case {"text": stored}:
            return str(render_text(stored))
        # A text by language, from the model's card.
        case {"translations": texts}:
            return str(texts.get(get_language(), texts[SOURCE_LANGUAGE]))
    return " ".join(_render_messages(note))


def _render_messages(messages: StoredMessages) -> list[str]:
    return [
        gettext(_TEMPLATES[code], **_decode_values(values)) for code, values in messages.items()
    ]


def _decode_values(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _decode_value(name, value) for name, value in values.items()}


def _decode_value(name: str, value: Any) -> Any:
    """Convert the JSON `value` of the placeholder `name` to what its template formats."""
    match name:
        case "day" | "visit_day":
            return date.fromisoformat(value)
        case "period":
            return format_dates(value, with_day=True)
        case "months":
            return format_dates(value, with_day=False)
        case "energy":
            return format_number(value)
        case "unit":
            return gettext(UNITS[value])
    return value
