"""Schemas of schedules."""

from datetime import datetime
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field

from app.campaigns.schemas import CampaignRequest
from app.modeling.scoring.schemas import ScoringOptions
from app.modeling.training.schemas import TrainingRequest
from app.platform.jobs.schemas import Job, JobKind


class ScheduleTiming(BaseModel):
    """When a schedule runs."""

    model_config = ConfigDict(extra="forbid")

    cron: str = Field(max_length=200, description="Minute, hour, day, month and day of the week.")
    time_zone: ZoneInfo = Field(ZoneInfo("UTC"), description="Such as Europe/Madrid.")
    enabled: bool = True


class TrainingSchedule(ScheduleTiming):
    """A recurring training job. `if_better` is always set."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"kind": "training", "cron": "0 3 * * MON", "time_zone": "Europe/Madrid"}]
        }
    )

    kind: Literal["training"]
    request: TrainingRequest = TrainingRequest()


class ScoringSchedule(ScheduleTiming):
    """A recurring scoring job."""

    kind: Literal["scoring"]
    request: ScoringOptions = ScoringOptions()


class CampaignSchedule(ScheduleTiming):
    """A recurring campaign job. `unattended` is always set."""

    kind: Literal["campaign"]
    request: CampaignRequest


ScheduleRequest = Annotated[
    TrainingSchedule | ScoringSchedule | CampaignSchedule, Field(discriminator="kind")
]


class Schedule(BaseModel):
    """A stored schedule, with its next run time and its most recent job."""

    name: str
    kind: JobKind
    cron: str
    time_zone: str
    enabled: bool
    request: dict[str, Any]
    next_run_at: datetime | None
    last_job: Job | None
