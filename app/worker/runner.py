"""Dispatch of each kind of job to its handler, for workers and for commands."""

import logging
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from app.core.settings import Settings
from app.db.database import Database
from app.platform.jobs.context import JobContext
from app.platform.jobs.execution import JobRunner
from app.platform.jobs.schemas import JobKind
from app.worker.retention import delete_expired_data
from models.core.types import Progress, ignore_progress
from models.i18n.translation import gettext

logger = logging.getLogger(__name__)

# Derived data is built after an import that leaves this many readings unpacked, or the inspections
# of this many customers uncopied.
MIN_REFRESH_ROW_COUNT = 150_000
# The build reads all readings, so a command waits for it only if this fraction of them is new.
MIN_INLINE_REFRESH_FRACTION = 0.25


def run_job_inline(
    database: Database,
    settings: Settings,
    kind: JobKind,
    request: BaseModel,
    *,
    file: Path | None = None,
    schedule: str | None = None,
    progress: Progress = ignore_progress,
) -> dict[str, Any]:
    """Create a job, run it in this thread and return its result. A failure is recorded and raised.

    Expired data is deleted first, because an installation may have no worker to do that.
    """
    with database.transaction() as connection:
        delete_expired_data(connection)
    runner = JobRunner(database, settings, _dispatch_job, _prepare_job)
    result = runner.run_inline(kind, request, file=file, schedule=schedule, progress=progress)
    if kind == "import":
        _refresh_after_large_import(database, MIN_INLINE_REFRESH_FRACTION, progress)
    return result


def run_queued_job(database: Database, settings: Settings, job_id: int) -> None:
    """Run a queued job in this thread. Raise a transient error for a retry; record any other."""
    JobRunner(database, settings, _dispatch_job, _prepare_job).run_queued(job_id)
    _refresh_after_large_import(database, 0, ignore_progress)


def _dispatch_job(context: JobContext, kind: JobKind, request: dict[str, Any]) -> BaseModel:
    """Parse `request` and call the handler of `kind`, importing no other handler's libraries."""
    match kind:
        case "import":
            from app.ingestion.schemas import ImportRequest
            from app.ingestion.service import import_file

            return import_file(context, ImportRequest.model_validate(request))
        case "undo":
            from app.ingestion.history import undo_import
            from app.ingestion.schemas import UndoRequest

            return undo_import(context, UndoRequest.model_validate(request))
        case "training":
            from app.modeling.training.job import run_training_job
            from app.modeling.training.schemas import TrainingRequest

            return run_training_job(context, TrainingRequest.model_validate(request))
        case "retraining":
            from app.modeling.training.job import run_training_job
            from app.modeling.training.schemas import RetrainingRequest

            return run_training_job(context, RetrainingRequest.model_validate(request))
        case "scoring":
            from app.modeling.scoring.schemas import ScoringJob
            from app.modeling.scoring.service import run_scoring_job

            return run_scoring_job(context, ScoringJob.model_validate(request))
        case "campaign":
            from app.campaigns.schemas import CampaignRequest
            from app.campaigns.selection.job import create_campaign

            return create_campaign(context, CampaignRequest.model_validate(request))
        case "evaluation":
            from app.reporting.evaluations.job import run_evaluation_job
            from app.reporting.evaluations.schemas import EvaluationRequest

            return run_evaluation_job(context, EvaluationRequest.model_validate(request))
        case "erasure":
            from app.operations.privacy.erasure import erase_customer
            from app.operations.privacy.schemas import ErasureRequest

            return erase_customer(context, ErasureRequest.model_validate(request))


def _refresh_after_large_import(
    database: Database, min_fraction: float, progress: Progress
) -> None:
    """Build the derived data. A failure is only logged, since the job has committed."""
    from app.records.derived.inspections import refresh_inspections
    from app.records.derived.packed_readings import count_unpacked_readings
    from app.records.readings.segments import list_utilities
    from app.records.snapshot import CustomerSnapshot

    try:
        with database.snapshot() as snapshot:
            unpacked_count, total_count = count_unpacked_readings(snapshot)
            is_large = unpacked_count >= max(MIN_REFRESH_ROW_COUNT, min_fraction * total_count)
            utilities = list_utilities(snapshot) if is_large else []
            # The copy has the inspections of every utility.
            refresh_inspections(
                CustomerSnapshot(database, snapshot, "electricity"), MIN_REFRESH_ROW_COUNT
            )
        if utilities:
            from app.records.derived.refresh import refresh_derived_data

            progress(1, gettext("Stored. Preparing the readings for scoring"))
            # That is electricity if there is any. Another utility is tallied when it is first used.
            refresh_derived_data(database, utilities[0])
    except Exception:
        logger.exception("derived_data_refresh_failed")


def _prepare_job(context: JobContext, kind: JobKind, request: dict[str, Any]) -> None:
    """Refresh the derived data that the job reads, retrain an outdated model, and recalibrate."""
    if kind in ("training", "retraining", "scoring", "campaign"):
        from app.records.derived.refresh import refresh_derived_data

        refresh_derived_data(context.database, request["utility"])
    is_overridden = request.get("model_id") is not None or request.get("unsupervised")
    if kind in ("scoring", "campaign") and not is_overridden:
        from app.modeling.training.upgrade import upgrade_active_model

        upgrade_active_model(
            context.database,
            context.settings,
            request["utility"],
            in_job=True,
            progress=context.progress,
        )
    if kind in ("scoring", "campaign"):
        from app.campaigns.recalibration import refresh_recalibration

        refresh_recalibration(context.database, request["utility"], request.get("model_id"))
