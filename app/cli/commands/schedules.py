"""The `schedules` commands that set, list, pause and remove schedules."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import TypeAdapter
from typer import Option

from app.campaigns.schemas import CampaignRequest
from app.cli import options
from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.cli.formatting import format_job_result, format_table
from app.modeling.training.schemas import TrainingRequest
from app.operations.schedules import service
from app.operations.schedules.schemas import Schedule, ScheduleRequest, ScheduleTiming
from app.platform.jobs.schemas import JobKind

_Cron = Annotated[str, Option(help="A cron expression, such as '0 3 * * MON'.")]
_TimeZone = Annotated[str, Option(help="An IANA time zone, such as Europe/Madrid.")]
_Enabled = Annotated[bool, Option("--enabled/--paused")]
_TIMING_DEFAULTS = ScheduleTiming.model_construct(cron="")
_TRAINING_DEFAULTS = TrainingRequest.model_construct()
_CAMPAIGN_DEFAULTS = CampaignRequest.model_construct()


def schedule_training(
    name: str,
    cron: _Cron,
    utility: options.UtilityName = "electricity",
    time_zone: _TimeZone = _TIMING_DEFAULTS.time_zone.key,
    enabled: _Enabled = _TIMING_DEFAULTS.enabled,
    booster: options.Booster = _TRAINING_DEFAULTS.booster,
    resampling: options.Resampling = _TRAINING_DEFAULTS.resampling,
    single_model: options.SingleModel = False,
    seed: int = _TRAINING_DEFAULTS.seed,
    exclude: options.Exclude = None,
    include: options.Include = None,
    region: options.AnyOf = None,
    district: options.AnyOf = None,
    tariff: options.AnyOf = None,
    contract_status: options.AnyOf = None,
    has_contract: options.HasContract = None,
    min_power_kw: float | None = None,
    max_power_kw: float | None = None,
    min_months_without_consumption: int | None = None,
    where: options.Where = None,
) -> CommandResult:
    """Set a schedule that retrains, and promotes the new model only if it is no worse."""
    request = {
        "utility": utility,
        "booster": booster,
        "resampling": resampling,
        "single_model": single_model,
        "seed": seed,
        "exclude": exclude or [],
        "include": include or [],
        "region": region or [],
        "district": district or [],
        "tariff": tariff or [],
        "contract_status": contract_status or [],
        "has_contract": has_contract,
        "min_power_kw": min_power_kw,
        "max_power_kw": max_power_kw,
        "min_months_without_consumption": min_months_without_consumption,
        "where": where or [],
    }
    return _set_schedule(name, "training", request, cron, time_zone, enabled=enabled)


def schedule_scoring(
    name: str,
    cron: _Cron,
    utility: options.UtilityName = "electricity",
    time_zone: _TimeZone = _TIMING_DEFAULTS.time_zone.key,
    enabled: _Enabled = _TIMING_DEFAULTS.enabled,
    model_id: options.ModelId = None,
) -> CommandResult:
    """Set a schedule that scores every customer."""
    request = {"utility": utility, "model_id": model_id}
    return _set_schedule(name, "scoring", request, cron, time_zone, enabled=enabled)


def schedule_campaign(
    name: str,
    cron: _Cron,
    utility: options.UtilityName = "electricity",
    time_zone: _TimeZone = _TIMING_DEFAULTS.time_zone.key,
    enabled: _Enabled = _TIMING_DEFAULTS.enabled,
    model_id: options.ModelId = None,
    size: options.Size = None,
    budget: options.Budget = None,
    quotas: options.Quotas = None,
    random_share: options.RandomShare = _CAMPAIGN_DEFAULTS.random_share,
    seed: options.SampleSeed = None,
    tips: options.Tips = _CAMPAIGN_DEFAULTS.tips,
    unbilled: options.Unbilled = _CAMPAIGN_DEFAULTS.unbilled,
    balance: options.Balance = _CAMPAIGN_DEFAULTS.balance,
    follow_up: options.FollowUp = False,
    rules: options.Rules = None,
    rule_share: options.RuleShare = _CAMPAIGN_DEFAULTS.rule_share,
    unsupervised: options.Unsupervised = None,
    rank_by: options.RankBy = _CAMPAIGN_DEFAULTS.rank_by,
    rest_days: options.RestDays = _CAMPAIGN_DEFAULTS.rest_days,
    include_unread: options.IncludeUnread = False,
    drop_rejected: options.DropRejected = False,
    region: options.AnyOf = None,
    district: options.AnyOf = None,
    tariff: options.AnyOf = None,
    contract_status: options.AnyOf = None,
    has_contract: options.HasContract = None,
    min_power_kw: float | None = None,
    max_power_kw: float | None = None,
    min_months_without_consumption: int | None = None,
    where: options.Where = None,
) -> CommandResult:
    """Set a schedule that creates a campaign, unless the feed is broken."""
    request: dict[str, Any] = {
        "name": name,
        "utility": utility,
        "model_id": model_id,
        "size": size,
        "budget": budget,
        "quotas": quotas or {},
        "random_share": random_share,
        "seed": seed,
        "tips": tips,
        "unbilled": unbilled,
        "balance": balance,
        "follow_up": follow_up,
        "rules": rules or [],
        "rule_share": rule_share,
        "unsupervised": unsupervised,
        "rank_by": rank_by,
        "rest_days": rest_days,
        "include_unread": include_unread,
        "drop_rejected": drop_rejected,
        "region": region or [],
        "district": district or [],
        "tariff": tariff or [],
        "contract_status": contract_status or [],
        "has_contract": has_contract,
        "min_power_kw": min_power_kw,
        "max_power_kw": max_power_kw,
        "min_months_without_consumption": min_months_without_consumption,
        "where": where or [],
    }
    return _set_schedule(name, "campaign", request, cron, time_zone, enabled=enabled)


def list_schedules() -> CommandResult:
    """List each schedule, its next run time and the result of its last run."""
    with open_command_transaction() as connection:
        schedules = service.list_schedules(connection)
    return CommandResult(schedules, _format_schedules(schedules))


def pause_schedule(name: str) -> CommandResult:
    """Keep a schedule from running until it is resumed."""
    with open_command_transaction() as connection:
        schedule = service.set_schedule_enabled(connection, name, enabled=False)
    return CommandResult(schedule, f"The schedule {name!r} is paused.")


def resume_schedule(name: str) -> CommandResult:
    """Run a paused schedule again from its next time. Missed runs are skipped."""
    with open_command_transaction() as connection:
        schedule = service.set_schedule_enabled(connection, name, enabled=True)
    return CommandResult(schedule, _format_schedules([schedule]))


def remove_schedule(name: str) -> CommandResult:
    """Remove a schedule. The records of its jobs are kept."""
    with open_command_transaction() as connection:
        service.remove_schedule(connection, name)
    return CommandResult({"removed": name}, f"Removed {name!r}.")


def _set_schedule(
    name: str, kind: JobKind, request: dict[str, Any], cron: str, time_zone: str, *, enabled: bool
) -> CommandResult:
    definition: ScheduleRequest = TypeAdapter(ScheduleRequest).validate_python(
        {"kind": kind, "request": request, "cron": cron, "time_zone": time_zone, "enabled": enabled}
    )
    with open_command_transaction() as connection:
        schedule = service.set_schedule(connection, name, definition)
    return CommandResult(schedule, _format_schedules([schedule]))


def _format_schedules(schedules: Sequence[Schedule]) -> str:
    rows = [dict(schedule) | {"last_run": _format_last_run(schedule)} for schedule in schedules]
    return format_table(rows, ["name", "kind", "cron", "time_zone", "next_run_at", "last_run"])


def _format_last_run(schedule: Schedule) -> str | None:
    if not (job := schedule.last_job):
        return None
    if job.error:
        return f"Failed. {job.error['detail']}"
    return format_job_result(job.result) if job.result else job.status
