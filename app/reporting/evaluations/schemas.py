"""Request and response schemas of evaluations."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from app.db.pagination import PageRequest
from app.modeling.training.schemas import TrainingOptions
from app.records.common.columns import AsOf
from models.core.types import ChallengerChoice, Utility
from models.evaluation.schemas import EvaluationDocument, EvaluationVerdict


class EvaluationRequest(TrainingOptions):
    """Training options and filters, the campaign to replay, and the challengers."""

    replay: bool = Field(True, description="By default, replays the latest large enough campaign.")
    campaign_id: str | None = Field(
        None, pattern=r"^[^\x00]+$", description="Replay the inspections with this campaign id."
    )
    replay_from: AsOf | None = Field(None, description="Replay the inspections from this day.")
    replay_to: AsOf | None = Field(None, description="Replay the inspections up to this day.")
    challengers: list[ChallengerChoice] = Field([], description="Other methods to compare with.")
    repeats: int = Field(10, ge=3, le=500, description="The number of splits for the challengers.")

    @model_validator(mode="after")
    def _validate_replay_options(self) -> Self:
        if (self.replay_from is None) != (self.replay_to is None):
            raise ValueError("give both replay_from and replay_to")
        if self.replay_from and self.replay_to and self.replay_from > self.replay_to:
            raise ValueError(f"replay_from={self.replay_from} is after replay_to={self.replay_to}")
        if sum(map(bool, (self.campaign_id, self.replay_from, not self.replay))) > 1:
            raise ValueError(
                "give only one of campaign_id, replay_from with replay_to, and replay=false"
            )
        return self


class Evaluation(BaseModel):
    """The summary of a stored evaluation."""

    id: int
    utility: Utility
    created_at: datetime
    verdict: EvaluationVerdict


class EvaluationResult(Evaluation):
    """The result of an evaluation job."""

    evaluation_id: int


class EvaluationReport(EvaluationDocument, Evaluation):
    """A stored evaluation with its full document."""

    request: dict[str, Any] = Field(description="The options that differ from their defaults.")


class EvaluationFilter(PageRequest):
    """Filters for listing evaluations."""

    utility: Utility | None = None
