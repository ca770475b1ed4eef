"""An inspector's correction of an outcome that they recorded."""

from uuid import UUID

from sqlalchemy import Connection

from app.campaigns.fieldwork.outcomes import select_lead_inspections
from app.campaigns.fieldwork.writable_columns import extract_changes
from app.core.errors import ConflictError, ForbiddenError
from app.db.pagination import RowDict
from app.ingestion import inspections as ingestion
from app.ingestion.inspection_rows import fits_attribute_type, normalize_rows
from app.records.common.attributes import AttributeTypes, get_attribute_types
from app.records.inspections import submissions
from app.records.inspections.case_columns import mask_case_columns
from app.records.inspections.schemas import Inspection, InspectionPatch
from app.records.inspections.service import get_inspection
from app.records.inspections.tables import inspections
from models.i18n.translation import gettext

# One message for every cause, so that it reveals no other inspector's lead or inspection.
_DATE_CHANGE_MESSAGE = (
    "Nothing was stored: an inspector cannot change inspected_on of this inspection to {}. Ask the "
    "office to correct it."
)


def correct_own_outcome(
    connection: Connection, inspector: str, inspection_uuid: UUID, correction: Inspection
) -> RowDict:
    """Apply a PUT or an `InspectionPatch`. The review status never changes."""
    attribute_types = get_attribute_types(connection, "inspections")
    if submission := submissions.find_unaccepted(connection, inspection_uuid, for_update=True):
        (old_row,) = submissions.format_submissions(connection, [submission])
        changes = extract_changes(correction, old_row, inspector, attribute_types)
        return (
            _correct_submission(connection, submission, changes, attribute_types)
            if changes
            else old_row
        )
    old_row = mask_case_columns(get_inspection(connection, inspection_uuid, for_update=True))
    changes = extract_changes(correction, old_row, inspector, attribute_types)
    return (
        _correct_accepted(connection, inspector, inspection_uuid, changes) if changes else old_row
    )


def _correct_submission(
    connection: Connection, old_row: RowDict, changes: RowDict, attribute_types: AttributeTypes
) -> RowDict:
    if old_row["review_status"] == "rejected":
        raise ConflictError(
            gettext(
                "Nothing was stored: the office rejected this outcome, so it cannot be corrected. "
                "Record new evidence as a new outcome."
            )
        )
    columns = {name: value for name, value in changes.items() if name in Inspection.model_fields}
    attributes = {
        name: value
        for name, value in (old_row["attributes"] | changes).items()
        if value is not None and fits_attribute_type(value, attribute_types.get(name))
    }
    (new_row,) = normalize_rows([old_row | columns | {"attributes": attributes}], attribute_types)
    submissions.replace_pending(connection, old_row, new_row)
    return submissions.format_submissions(connection, [new_row])[0]


def _correct_accepted(
    connection: Connection, inspector: str, inspection_uuid: UUID, changes: RowDict
) -> RowDict:
    """Apply `changes`, unless a new date takes the outcome off its lead or onto another's lead."""
    lead_query = select_lead_inspections(inspections.c.id == inspection_uuid)
    new_date = changes.get("inspected_on")
    old_lead = connection.execute(lead_query).first() if new_date else None
    patch = InspectionPatch.model_validate(changes)
    try:
        corrected = ingestion.correct_inspection(connection, inspection_uuid, patch, inspector)
    except ConflictError as error:
        if new_date:
            raise ForbiddenError(_DATE_CHANGE_MESSAGE.format(new_date)) from error
        raise ConflictError(
            gettext(
                "Nothing was stored: this outcome cannot replace the stored one. Record it as a "
                "new outcome, with an inspection_id."
            )
        ) from error
    if new_date:
        new_lead = connection.execute(lead_query).first()
        is_allowed = (
            new_lead is not None and new_lead.campaign_id == old_lead.campaign_id
            if old_lead
            else new_lead is None or new_lead.inspector in (None, inspector)
        )
        if not is_allowed:
            raise ForbiddenError(_DATE_CHANGE_MESSAGE.format(new_date))
    return mask_case_columns(corrected)
