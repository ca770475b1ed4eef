"""The record types, by name."""

from app.records.areas.service import AREAS
from app.records.common.record_type import RecordType
from app.records.common.types import RecordName
from app.records.customers.service import CUSTOMERS
from app.records.events.service import EVENTS
from app.records.inspections.service import INSPECTIONS
from app.records.readings.service import READINGS
from app.records.supplies.service import SUPPLIES

RECORD_TYPES: dict[RecordName, RecordType] = {
    record_type.name: record_type
    for record_type in (CUSTOMERS, READINGS, INSPECTIONS, EVENTS, AREAS, SUPPLIES)
}
