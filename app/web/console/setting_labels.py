"""The console's labels for the settings, columns and values of a mapping."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from app.ingestion.mappings.units import ENERGY_UNITS, POWER_UNITS, VOLUME_UNITS
from app.reporting.field_names import UTILITY_NAMES
from app.web.console.code_names import STATUS_NAMES
from models.core.display_names import EVENT_NAMES, LOSS_TYPE_NAMES, OUTCOME_NAMES
from models.i18n.lazy import lazy_gettext
from models.i18n.translation import TranslatedNames, gettext_noop


@dataclass(frozen=True)
class SettingLabel:
    """The text of one setting's control. `default` labels the option that leaves it unset."""

    label: str
    hint: str = ""
    default: str = lazy_gettext("Detect")
    choices: Mapping[str, str] = field(default_factory=dict)
    # Whether it may be typed with a decimal comma.
    is_number: bool = False


_UNIT_LABELS = {
    **{unit.lower(): unit for unit in ENERGY_UNITS | VOLUME_UNITS},
    "m3": "m³",
    "l": lazy_gettext("litres"),
    **{
        unit.lower(): lazy_gettext("{unit} (mean power of an interval)", unit=unit)
        for unit in POWER_UNITS
    },
}
SETTING_LABELS = {
    "unit": SettingLabel(
        lazy_gettext("Unit"),
        default=lazy_gettext("As in the file, or default"),
        choices=_UNIT_LABELS,
    ),
    "decimal_mark": SettingLabel(
        lazy_gettext("Decimal mark"),
        choices={".": lazy_gettext("Point: 1,234.5"), ",": lazy_gettext("Comma: 1.234,5")},
    ),
    "date_order": SettingLabel(
        lazy_gettext("Date order"),
        choices={
            "dmy": lazy_gettext("Day, month, year"),
            "mdy": lazy_gettext("Month, day, year"),
            "ymd": lazy_gettext("Year, month, day"),
        },
    ),
    "conversion_factor": SettingLabel(
        lazy_gettext("Conversion factor"),
        lazy_gettext("kWh per m³, such as {example}", example=11.2),
        is_number=True,
    ),
    "sheet": SettingLabel(lazy_gettext("Sheet"), lazy_gettext("Its name in the workbook")),
    "member": SettingLabel(lazy_gettext("File in the archive"), lazy_gettext("Its name")),
    "header": SettingLabel(
        lazy_gettext("Header row"),
        choices={
            "true": lazy_gettext("The file has one"),
            "false": lazy_gettext("The file has none"),
        },
    ),
    "encoding": SettingLabel(lazy_gettext("Encoding"), lazy_gettext("Such as cp1252")),
    "stop_at": SettingLabel(
        lazy_gettext("End of the table"), lazy_gettext("The first cell of the row after it")
    ),
    "date_format": SettingLabel(lazy_gettext("Date format"), lazy_gettext("Such as %d%m%Y")),
    "swap_day_and_month": SettingLabel(
        lazy_gettext("Swap day and month"),
        default=lazy_gettext("No"),
        choices={"true": lazy_gettext("Yes")},
    ),
    "time_zone": SettingLabel(lazy_gettext("Time zone"), lazy_gettext("Such as Europe/Madrid")),
    "stamps": SettingLabel(
        lazy_gettext("Timestamps mark"),
        choices={
            "start": lazy_gettext("An interval's start"),
            "end": lazy_gettext("An interval's end"),
        },
    ),
    "interval_minutes": SettingLabel(lazy_gettext("Interval length"), lazy_gettext("In minutes")),
    "same_key": SettingLabel(
        lazy_gettext("Several readings for one period"),
        default=lazy_gettext("Reject them"),
        choices={"registers": lazy_gettext("Add them up")},
    ),
    "wide_columns": SettingLabel(
        lazy_gettext("Pattern of repeated headers"), lazy_gettext("Such as kwh_{date}")
    ),
    "wide_values": SettingLabel(
        lazy_gettext("Repeated columns hold"),
        default=lazy_gettext("Consumption"),
        choices={"index_end": lazy_gettext("Meter indexes")},
    ),
    "counted_in": SettingLabel(
        lazy_gettext("Numbered columns count"),
        default=lazy_gettext("Months"),
        choices={"days": lazy_gettext("Days")},
    ),
    "other_columns": SettingLabel(
        lazy_gettext("Unmatched columns"),
        default=lazy_gettext("Keep as attributes"),
        choices={"ignore": lazy_gettext("Leave out")},
    ),
    "others": SettingLabel(
        lazy_gettext("Customers not on a list of cases"),
        default=lazy_gettext("Not decided"),
        choices={
            "clean": lazy_gettext("Presume them clean"),
            "unknown": lazy_gettext("Leave them unknown"),
        },
    ),
    "max_rejected_share": SettingLabel(
        lazy_gettext("Limit of rejected rows"),
        lazy_gettext("From 0 to 1. By default {default}", default=0.1),
        is_number=True,
    ),
}
COLUMN_LABELS = TranslatedNames(
    address=gettext_noop("Address"),
    bill_id=gettext_noop("Bill id"),
    campaign_id=gettext_noop("Campaign id"),
    consumption=gettext_noop("Consumption"),
    contract_end=gettext_noop("Contract end"),
    contract_start=gettext_noop("Contract start"),
    contract_status=gettext_noop("Contract status"),
    contracted_power_kw=gettext_noop("Contracted power, kW"),
    conversion_factor=gettext_noop("Conversion factor"),
    counted_from=gettext_noop("Date that columns count back from"),
    customer_id=gettext_noop("Customer id"),
    billed_amount=gettext_noop("Billed amount"),
    case_status=gettext_noop("Case status"),
    collected_amount=gettext_noop("Collected amount"),
    district=gettext_noop("District"),
    estimated=gettext_noop("Estimated"),
    event=gettext_noop("Event"),
    exported=gettext_noop("Exported energy"),
    feeder_id=gettext_noop("Feeder id"),
    finding=gettext_noop("Finding"),
    index_end=gettext_noop("Meter index at the end"),
    index_start=gettext_noop("Meter index at the start"),
    inspected_on=gettext_noop("Inspected on"),
    inspection_id=gettext_noop("Inspection id"),
    inspector=gettext_noop("Inspector"),
    interval=gettext_noop("Interval number"),
    latitude=gettext_noop("Latitude"),
    longitude=gettext_noop("Longitude"),
    meter_id=gettext_noop("Meter id"),
    meter_index=gettext_noop("Meter index"),
    meter_installed_on=gettext_noop("Meter installed on"),
    meter_type=gettext_noop("Meter type"),
    multiplier=gettext_noop("Multiplier"),
    name=gettext_noop("Name"),
    notes=gettext_noop("Notes"),
    ntl_type=gettext_noop("Loss type"),
    occurred_on=gettext_noop("Occurred on"),
    outcome=gettext_noop("Outcome"),
    period_days=gettext_noop("Period length in days"),
    period_end=gettext_noop("Period end"),
    period_months=gettext_noop("Period length in months"),
    period_start=gettext_noop("Period start"),
    presumed=gettext_noop("Presumed"),
    reading_type=gettext_noop("Reading type"),
    recorded_on=gettext_noop("Recorded on"),
    recovered=gettext_noop("Recovered"),
    region=gettext_noop("Region"),
    register=gettext_noop("Meter register"),
    review_status=gettext_noop("Review status"),
    site_address=gettext_noop("Address of the visit"),
    site_latitude=gettext_noop("Latitude of the visit"),
    site_longitude=gettext_noop("Longitude of the visit"),
    supplied=gettext_noop("Supplied"),
    tariff=gettext_noop("Tariff"),
    technical_loss_share=gettext_noop("Technical loss share"),
    time=gettext_noop("Time of day"),
    transformer_id=gettext_noop("Transformer id"),
    unit=gettext_noop("Unit"),
    utility=gettext_noop("Utility"),
    valid_from=gettext_noop("Valid from"),
)
_VALUE_LABELS = TranslatedNames(
    adjustment=gettext_noop("Adjustment"),
    cancellation=gettext_noop("Cancellation"),
    export=gettext_noop("Exported energy"),
    false=gettext_noop("No"),
    ignore=gettext_noop("Leave out"),
    purchase=gettext_noop("Purchase"),
    regular=gettext_noop("Regular"),
    total=gettext_noop("Total of other registers"),
    true=gettext_noop("Yes"),
)
RECORD_NAMES = TranslatedNames(
    all=gettext_noop("All records"),
    areas=gettext_noop("Areas"),
    cases=gettext_noop("Confirmed cases"),
    customers=gettext_noop("Customers"),
    events=gettext_noop("Events"),
    inspections=gettext_noop("Inspections"),
    readings=gettext_noop("Readings"),
    supplies=gettext_noop("Supplies"),
)
# The options of the upload form.
RECORD_LABELS = TranslatedNames(
    **RECORD_NAMES.messages
    | {
        "all": gettext_noop("Customers, readings and inspections together"),
        "cases": gettext_noop("A list of confirmed cases"),
        "events": gettext_noop("Meter events"),
        "areas": gettext_noop("Figures by area"),
        "supplies": gettext_noop("Energy supplied to areas"),
    }
)
VALUE_TYPE_NAMES = TranslatedNames(
    boolean=gettext_noop("yes or no"),
    date=gettext_noop("date"),
    integer=gettext_noop("integer"),
    number=gettext_noop("number"),
    text=gettext_noop("text"),
)


def label_column(name: str) -> str:
    """Return the label of the column `name`, or for a custom column its capitalized name."""
    return COLUMN_LABELS.get(name) or name.replace("_", " ").capitalize()


def label_value(value: str) -> str:
    """Return the label of a column's or a measure's `value`."""
    for labels in (_VALUE_LABELS, _UNIT_LABELS, OUTCOME_NAMES, UTILITY_NAMES, STATUS_NAMES):
        if value in labels:
            return str(labels[value])
    name = LOSS_TYPE_NAMES.get(value) or EVENT_NAMES.get(value)
    return name.capitalize() if name else label_column(value)


def mentions_setting(message: str, name: str) -> bool:
    """Return whether `message`, in any language, names the setting `name`."""
    return bool(re.search(_build_name_pattern(name), message))


def label_settings(message: str) -> str:
    """Replace the name of each setting in `message` with the label of its control."""
    for name, setting in SETTING_LABELS.items():
        message = re.sub(_build_name_pattern(name), f"“{setting.label}”", message)
    return message.replace("`utility`", f"“{label_column('utility')}”")


def _build_name_pattern(name: str) -> str:
    """Match a setting's name. One that is also a plain word counts only in backquotes."""
    return rf"`{name}`|\b{name}\b" if "_" in name else f"`{name}`"
