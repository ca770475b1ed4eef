"""Requests and responses of scoring."""

from datetime import date
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from app.records.common.columns import AsOf, Identifier, RecordModel
from app.records.common.list_validation import RecordList
from models.core.types import LossType, Utility
from models.ensemble.recalibration import ProbabilityCorrection
from models.explanations.oracle import OracleVerdict
from models.explanations.reasons import Reason

AppliedCorrection = Annotated[
    ProbabilityCorrection | None,
    Field(description="The correction from random inspections that the probabilities include."),
]


class ScoringOptions(BaseModel):
    """The utility, the date and the model to score with."""

    model_config = ConfigDict(extra="forbid")

    utility: Utility = "electricity"
    as_of: AsOf | None = Field(
        None, description="Use only facts from before this day. By default every stored fact."
    )
    model_id: int | None = Field(None, description="By default the active model.")


class ScoringEntity(RecordModel):
    """A customer to score, optionally as of its own date."""

    customer_id: Identifier
    as_of: AsOf | None = None


class ScoringRequest(ScoringOptions):
    """A request to score a list of customers, or all."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"utility": "electricity"}]})

    customers: RecordList[ScoringEntity] | None = Field(
        None, min_length=1, description="By default, all."
    )


class ScoringJob(ScoringRequest):
    """A scoring job, whose list of customers may be in an uploaded file."""

    file_name: str | None = None


class ScoreRun(BaseModel):
    """The summary of a stored score run."""

    run_id: int
    utility: Utility
    as_of: date
    model_id: int | None
    customers: int
    skipped: bool = Field(False, description="Whether a current stored run was reused.")
    notes: list[str] = []
    recalibration: AppliedCorrection = None


class Score(BaseModel):
    """One customer's scores."""

    customer_id: str
    utility: Utility
    as_of: date
    model_id: int | None
    score: float = Field(description="The highest probability among the ensemble's members.")
    probability: float | None = Field(description="Of a loss of any type.")
    likely_type: LossType | None
    score_mt: float | None
    score_bm: float | None
    score_fb: float | None
    expected_recovery: float | None = Field(
        description="The probability times the recoverable energy."
    )


class ExplainedScore(Score):
    """One customer's scores, with reasons and the oracle's verdict on them."""

    reasons: list[Reason]
    oracle: OracleVerdict
    last_read_on: date | None = Field(description="The latest reading that the score uses.")


class CustomerScore(ExplainedScore):
    """One customer's explained scores, with the recalibration that they include."""

    recalibration: AppliedCorrection = None
