"""The display names of utilities and of the fields of records."""

from models.i18n.translation import TranslatedNames, gettext_noop

UTILITY_NAMES = TranslatedNames(
    electricity=gettext_noop("Electricity"),
    gas=gettext_noop("Gas"),
    water=gettext_noop("Water"),
    fuel=gettext_noop("Fuel"),
)
CUSTOMER_FIELD_NAMES = TranslatedNames(
    utility=gettext_noop("Utility"),
    region=gettext_noop("Region"),
    district=gettext_noop("District"),
    tariff=gettext_noop("Tariff"),
    contract_status=gettext_noop("Contract status"),
    contract_start=gettext_noop("Contract start"),
    contract_end=gettext_noop("Contract end"),
    contracted_power_kw=gettext_noop("Contracted power, kW"),
    meter_type=gettext_noop("Meter type"),
    meter_installed_on=gettext_noop("Meter installed on"),
    transformer_id=gettext_noop("Transformer"),
    latitude=gettext_noop("Latitude"),
    longitude=gettext_noop("Longitude"),
    valid_from=gettext_noop("Valid from"),
)
INSPECTION_FIELD_NAMES = TranslatedNames(
    customer_id=gettext_noop("Customer id"),
    inspected_on=gettext_noop("Day of the visit"),
    outcome=gettext_noop("Outcome"),
    ntl_type=gettext_noop("Loss type"),
    finding=gettext_noop("Finding"),
    utility=gettext_noop("Utility"),
    recovered=gettext_noop("Recovery"),
    inspector=gettext_noop("Inspector"),
    notes=gettext_noop("Notes"),
    campaign_id=gettext_noop("Campaign"),
    inspection_id=gettext_noop("Inspection id"),
    presumed=gettext_noop("Presumed"),
    meter_id=gettext_noop("Meter number"),
    meter_index=gettext_noop("Meter index"),
    site_address=gettext_noop("Address on site"),
    site_latitude=gettext_noop("Latitude"),
    site_longitude=gettext_noop("Longitude"),
    billed_amount=gettext_noop("Billed amount"),
    collected_amount=gettext_noop("Collected amount"),
    case_status=gettext_noop("Case status"),
)
