"""The sentences that explain a back-bill, in the current language. A customer may read them."""

from collections.abc import Iterable

from app.core.clock import to_local_date
from app.reporting.back_bills.schemas import BackBillAcceptance, InspectionCalculation
from app.reporting.number_formats import format_money
from models.back_billing.schemas import Calculation, Exclusion, MethodEstimate, MissingInput
from models.i18n.translation import TranslatedNames, gettext, gettext_noop

MAX_RATIO_TO_AFTER_REPAIR = 1.25
METHOD_NAMES = TranslatedNames(
    own_level=gettext_noop("Own consumption before the onset"),
    highest_months=gettext_noop("Mean of the three highest months"),
    after_repair=gettext_noop("Consumption after the repair"),
    similar_customers=gettext_noop("Typical consumption of similar customers"),
    contracted_power=gettext_noop("Contracted power times hours a day"),
)
START_CAUSE_NAMES = TranslatedNames(
    onset=gettext_noop("The onset of the loss"),
    months_without_onset=gettext_noop("The period set for a loss with no known onset"),
    max_months=gettext_noop("The maximum number of months"),
    clean_inspection=gettext_noop("The last inspection that found no loss"),
    vacant_inspection=gettext_noop("The last inspection that found the premises vacant"),
    earlier_loss=gettext_noop("An earlier confirmed loss"),
    holder_start=gettext_noop("The start of the holder's contract"),
    net_metering=gettext_noop("The start of net metering"),
)
_EXCLUSION_NAMES = TranslatedNames(
    unread=gettext_noop("No reading covers these days."),
    no_supply=gettext_noop("The supply was disconnected, or had no contract."),
    negative_bill=gettext_noop("The bill is negative."),
    other_back_bill=gettext_noop("Another accepted back-bill covers these days."),
)
_MISSING_INPUT_NAMES = TranslatedNames(
    onset=gettext_noop("No onset is known."),
    billable_days=gettext_noop("No day of the period can be billed."),
    readings_before_onset=gettext_noop("It needs three months of readings before the onset."),
    readings_after_repair=gettext_noop("It needs a month of readings after the repair."),
    similar_customers=gettext_noop("Too few customers of this tariff were read in the period."),
    contracted_power_kw=gettext_noop("No contracted electric power is on record."),
    hours_per_day=gettext_noop("The hours a day are not set."),
    generation=gettext_noop("The customer's own generation is unknown."),
)
_SEASONALITY_NAMES = TranslatedNames(
    similar_customers=gettext_noop("The seasonal factors follow the customers of the same tariff."),
    own_history=gettext_noop("The seasonal factors follow the customer's own reference months."),
    none=gettext_noop("No seasonal adjustment is made."),
)


def describe_missing_inputs(names: Iterable[MissingInput]) -> str:
    """Return a sentence for each input that a method lacks."""
    return " ".join(_MISSING_INPUT_NAMES[name] for name in names)


def describe_onset(calculation: Calculation, unit: str) -> str:
    """Say when the loss began and how that is known, or that it is not known."""
    onset = calculation.onset
    match onset.status:
        case "detected":
            sentence = gettext(
                "Billed consumption fell from {day:day} and stayed down: {after:,.0f} {unit} a "
                "month, against {before:,.0f} before.",
                day=onset.started_on,
                after=onset.level_after,
                before=onset.level_before,
                unit=unit,
            )
            if onset.is_seasonally_adjusted:
                return f"{sentence} {gettext('Both figures are adjusted for the season.')}"
            return sentence
        case "stated":
            return gettext(
                "The office stated the onset, {day:day}. It does not come from the readings.",
                day=onset.started_on,
            )
        case "no_fall":
            return gettext("The history shows no onset: consumption has no clear, lasting fall.")
        case "short_history":
            return gettext("The history shows no onset: it has too few comparable readings.")


def describe_period(calculation: Calculation) -> str:
    """Say which days are back-billed, and what sets the first one."""
    start_date, cause = calculation.start_date, calculation.start_cause
    if start_date is None or cause is None or start_date > calculation.end_date:
        return gettext("There is no period to bill.")
    return gettext(
        "The period is {first_day:day} to {last_day:day}. Its first day is set by: {cause}.",
        first_day=start_date,
        last_day=calculation.end_date,
        cause=START_CAUSE_NAMES[cause],
    )


def describe_exclusion(exclusion: Exclusion) -> str:
    """Say which days of the period are not billed, and why."""
    return gettext(
        "{first_day:day} to {last_day:day} is left out. {cause}",
        first_day=exclusion.first_day,
        last_day=exclusion.last_day,
        cause=_EXCLUSION_NAMES[exclusion.cause],
    )


def describe_formula(estimate: MethodEstimate, unit: str) -> list[str]:
    """Return the sentences that lead from the inputs of `estimate` to each month's expectation."""
    if estimate.missing_inputs:
        return [describe_missing_inputs(estimate.missing_inputs)]
    if estimate.method == "contracted_power":
        return [
            gettext(
                "Expected = {power:,g} kW × {hours:g} hours a day × days.",
                power=estimate.contracted_power_kw,
                hours=estimate.hours_per_day,
            )
        ]
    formula = gettext(
        "Expected = {level:,.2f} {unit} a month × seasonal factor × days ÷ days in the month.",
        level=estimate.monthly_level,
        unit=unit,
    )
    if estimate.median_level is not None:
        source = gettext(
            "The monthly level is the lower of the reference months' mean, {mean:,.2f}, and their "
            "median, {median:,.2f}. A month weighs seasonal factor × days ÷ days in the month. The "
            "mean is total billed ÷ total weight, and the median is that of billed ÷ weight.",
            mean=estimate.mean_level,
            median=estimate.median_level,
        )
    elif estimate.reference_months:
        source = gettext(
            "The monthly level is the energy billed in the reference months, divided by their sum "
            "of seasonal factor × days ÷ days in the month."
        )
    else:
        source = gettext(
            "The monthly level is the geometric mean of at least {count:,} customers of the same "
            "tariff.",
            count=estimate.peer_count,
        )
    return [formula, source, _SEASONALITY_NAMES[estimate.seasonality]]


def describe_result(calculation: InspectionCalculation) -> str:
    """State the chosen method's energy and amount, or that it has no result."""
    if calculation.unbilled_energy is None:
        return gettext("No back-bill can be calculated by this method.")
    values = {"energy": calculation.unbilled_energy, "unit": calculation.unit}
    if calculation.amount is None:
        return gettext("Unbilled energy: {energy:,.2f} {unit}. No price is set.", **values)
    return gettext(
        "Unbilled energy: {energy:,.2f} {unit}. At {price:,.10g} each, that is {amount} before "
        "taxes and charges.",
        price=calculation.price,
        amount=format_money(calculation.amount, is_exact=True),
        **values,
    )


def list_cautions(calculation: Calculation) -> list[str]:
    """List what the person who accepts the calculation should check first."""
    cautions = []
    is_after_visit = calculation.start_cause in ("clean_inspection", "vacant_inspection")
    if calculation.onset.status == "detected" and is_after_visit:
        cautions.append(
            gettext(
                "Consumption fell before an inspection that found no loss, so the fall may have "
                "another cause."
            )
        )
    if any(month.is_estimated for month in calculation.months):
        cautions.append(
            gettext("The last bills are estimates. An actual reading will change this calculation.")
        )
    totals = {estimate.method: estimate.unbilled_energy for estimate in calculation.estimates}
    chosen, after_repair = calculation.unbilled_energy, totals["after_repair"]
    if chosen and after_repair is not None and chosen > MAX_RATIO_TO_AFTER_REPAIR * after_repair:
        cautions.append(
            gettext(
                "Consumption after the repair gives a much lower figure. Either the customer now "
                "uses less, or the loss continues."
            )
        )
    return cautions


def describe_acceptance(acceptance: BackBillAcceptance | None) -> str:
    """Say who accepted how much and when, or that nobody has."""
    if acceptance is None:
        return gettext("No back-bill is accepted for this loss.")
    return gettext(
        "{name} accepted {energy:,.2f} {unit} on {day:day}. Method: {method}.",
        name=acceptance.accepted_by,
        energy=acceptance.calculation.unbilled_energy,
        unit=acceptance.calculation.unit,
        day=to_local_date(acceptance.accepted_at),
        method=METHOD_NAMES[acceptance.calculation.method],
    )
