"""Request and response models of inspections, reviews, photos and findings."""

from datetime import date, datetime
from typing import Literal, Self
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from app.db.pagination import PageRequest
from app.records.common.columns import DateField, Identifier, RecordModel
from models.core.types import LossType, Outcome, Utility

REQUIRED_COLUMNS = ("customer_id", "inspected_on", "outcome")
AMOUNT_COLUMNS = ("billed_amount", "collected_amount")
CASE_COLUMNS = (*AMOUNT_COLUMNS, "case_status")
MAX_REVIEW_ID_COUNT = 5_000

CaseStatus = Literal["open", "billed", "disputed", "paid", "written_off"]
ReviewStatus = Literal["accepted", "pending", "rejected"]
ReviewReason = Literal["unknown_customer", "other_inspector", "key_conflict", "daily_limit"]


class Inspection(RecordModel):
    """One inspection. Any other field is kept as an attribute, which no model uses."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "customer_id": "007",
                    "inspected_on": "2025-04-09",
                    "outcome": "ntl",
                    "finding": "voltage bridge",
                    "recovered": 3100,
                }
            ]
        }
    )

    customer_id: Identifier
    inspected_on: DateField
    outcome: Outcome = Field(description="Only `ntl` and `clean` are training labels.")
    ntl_type: LossType | None = Field(None, description="Left out, it follows from `finding`.")
    finding: str | None = Field(None, description="The utility's own code or phrase.")
    utility: Utility | None = Field(
        None,
        description="By default the campaign's, else the customer's only one, else electricity.",
    )
    recovered: float | None = Field(None, ge=-1e15, le=1e15, description="In the utility's unit.")
    inspector: str | None = None
    notes: str | None = None
    campaign_id: Identifier | None = None
    inspection_id: Identifier | None = Field(
        None,
        description="The inspection's key. Left out, that is customer, utility, day and whether "
        "there was access.",
    )
    presumed: bool | None = Field(
        None, description="No inspection was made: the customer was missing from a list of cases."
    )
    meter_id: str | None = Field(None, description="The meter's number, as found on site.")
    meter_index: float | None = Field(None, ge=-1e15, le=1e15, description="As found on site.")
    site_address: str | None = Field(None, description="As found on site.")
    site_latitude: float | None = Field(None, ge=-90, le=90, description="Of the inspector.")
    site_longitude: float | None = Field(None, ge=-180, le=180, description="Of the inspector.")
    billed_amount: float | None = Field(
        None, ge=0, le=1e15, description="The total billed so far, net of credit notes."
    )
    collected_amount: float | None = Field(
        None, ge=0, le=1e15, description="The total collected so far, net of refunds."
    )
    case_status: CaseStatus | None = Field(
        None, description="This and the amounts are null in every response to an inspector."
    )


class InspectionPatch(Inspection):
    """A JSON merge patch: an absent field keeps its value, and null clears it."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"recovered": 2800, "notes": None}]})

    customer_id: Identifier | None = None  # type: ignore[assignment]
    inspected_on: DateField | None = None  # type: ignore[assignment]
    outcome: Outcome | None = None  # type: ignore[assignment]

    @field_validator(*REQUIRED_COLUMNS)
    @classmethod
    def _reject_null(cls, value: object) -> object:
        if value is None:
            raise ValueError("is required, so it cannot be cleared")
        return value


class ExportedInspection(Inspection):
    """The columns of a file. An import skips the rows that are `pending` or `rejected`."""

    review_status: ReviewStatus | None = None


class StoredInspection(Inspection):
    """A stored inspection, with its `id` and review status."""

    id: UUID
    review_status: ReviewStatus = Field(
        "accepted",
        description="Only an `accepted` inspection counts anywhere. For the office, any other also "
        "has the fields `review_reason` and `recorded_by`.",
        json_schema_extra={"readOnly": True},
    )


class Acceptance(BaseModel):
    """Corrections to apply to a submission when it is accepted."""

    model_config = ConfigDict(
        extra="forbid",
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        json_schema_extra={"examples": [{"customer_id": "007"}]},
    )

    customer_id: Identifier | None = Field(None, description="Replaces the submitted customer.")
    inspection_id: Identifier | None = Field(
        None, description="Replaces the submitted key, where a stored inspection has that key."
    )


class ReviewSelection(BaseModel):
    """Outcomes by `ids`, or all pending ones that match `recorded_by` and `review_reason`."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    ids: list[Identifier] = Field(
        [], max_length=MAX_REVIEW_ID_COUNT, description="Each an `id` or an `inspection_id`."
    )
    recorded_by: Identifier | None = Field(None, description="The name of an inspector key.")
    review_reason: ReviewReason | None = None

    @model_validator(mode="after")
    def _check_one_selector(self) -> Self:
        if bool(self.ids) == bool(self.recorded_by or self.review_reason):
            raise ValueError("give either ids, or at least one of recorded_by and review_reason")
        return self


class BulkReview(ReviewSelection):
    """A decision on the selected outcomes."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"decision": "reject", "recorded_by": "north"}]}
    )

    decision: Literal["accept", "reject"]


class ReviewResult(BaseModel):
    """The number of outcomes that a review accepted and rejected."""

    accepted: int = 0
    rejected: int = 0
    import_id: int | None = Field(None, description="Undo it to make the accepted ones pending.")


class InspectionVersion(BaseModel):
    """One entry in the history of an inspection."""

    recorded_at: datetime
    recorded_by: str | None = Field(description="The key's name. Null where it came in a file.")
    import_id: int | None = Field(
        description="The import to undo in order to revert this entry. Null before an acceptance."
    )
    current: bool
    voided: bool = Field(description="True for the entry that records the voiding.")
    visit: StoredInspection


class EvidenceFile(BaseModel):
    """The metadata of a photo or an attachment."""

    id: UUID
    visit_id: UUID
    media_type: str
    size_bytes: int
    sha256: str = Field(description="The hexadecimal digest of the content.")
    added_by: str
    created_at: datetime
    removed_at: datetime | None
    removed_by: str | None


class Photo(EvidenceFile):
    """The metadata of an inspection's photo."""


class Attachment(EvidenceFile):
    """The metadata of a PDF that is attached to an inspection."""

    file_name: str


class InspectionFilter(PageRequest):
    """The query parameters of the inspection list."""

    customer_id: str | None = None
    utility: Utility | None = None
    outcome: Outcome | None = None
    campaign_id: str | None = None
    since: date | None = None
    until: date | None = None
    lacks_recovery: bool = Field(False, description="Only losses that state no `recovered`.")


class ReviewFilter(InspectionFilter):
    """The query parameters of the inspection list, including the review status."""

    review_status: ReviewStatus | None = Field(None, description="By default, every status.")
    recorded_by: str | None = Field(None, description="The name of the key that posted it.")


class FindingType(BaseModel):
    """The loss type to assign to a finding."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"ntl_type": "MT"}]})

    ntl_type: LossType


class Finding(BaseModel):
    """A normalized finding and its loss type."""

    finding: str
    ntl_type: LossType
