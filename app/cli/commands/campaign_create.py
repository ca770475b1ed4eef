"""The `campaign create` command."""

from typing import Annotated

from typer import Option

from app.campaigns.schemas import CampaignRequest
from app.cli import options
from app.cli.commands.campaign_report import build_report_result
from app.cli.database import open_command_database
from app.cli.execution import CommandResult
from app.cli.formatting import format_job_result
from app.cli.inline_jobs import run_command_job
from app.core.file_writers import check_writable
from app.reporting.campaign_reports.export import REPORT_EXTENSIONS

_DEFAULTS = CampaignRequest.model_construct()


def create_campaign(
    utility: options.UtilityName = "electricity",
    out: options.ReportOutput = None,
    as_of: options.AsOf = None,
    model_id: options.ModelId = None,
    name: str | None = None,
    unattended: Annotated[
        bool, Option("--unattended", help="Fail on a broken feed; skip if there is no new data.")
    ] = False,
    size: options.Size = None,
    budget: options.Budget = None,
    quotas: options.Quotas = None,
    random_share: options.RandomShare = _DEFAULTS.random_share,
    seed: options.SampleSeed = None,
    tips: options.Tips = _DEFAULTS.tips,
    unbilled: options.Unbilled = _DEFAULTS.unbilled,
    balance: options.Balance = _DEFAULTS.balance,
    follow_up: options.FollowUp = False,
    rules: options.Rules = None,
    rule_share: options.RuleShare = _DEFAULTS.rule_share,
    unsupervised: options.Unsupervised = None,
    rank_by: options.RankBy = _DEFAULTS.rank_by,
    rest_days: options.RestDays = _DEFAULTS.rest_days,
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
    """Rank the eligible customers, and select and explain the top ones as leads."""
    check_writable(out, REPORT_EXTENSIONS)
    request = CampaignRequest(
        utility=utility,
        as_of=as_of,
        model_id=model_id,
        name=name,
        unattended=unattended,
        size=size,
        budget=budget,
        quotas=quotas or {},
        random_share=random_share,
        seed=seed,
        tips=tips,
        unbilled=unbilled,
        balance=balance,
        follow_up=follow_up,
        rules=rules or [],
        rule_share=rule_share,
        unsupervised=unsupervised,
        rank_by=rank_by,
        rest_days=rest_days,
        include_unread=include_unread,
        drop_rejected=drop_rejected,
        region=region or [],
        district=district or [],
        tariff=tariff or [],
        contract_status=contract_status or [],
        has_contract=has_contract,
        min_power_kw=min_power_kw,
        max_power_kw=max_power_kw,
        min_months_without_consumption=min_months_without_consumption,
        where=where or [],
    )
    with open_command_database() as database:
        result = run_command_job(database, "campaign", request)
        if result.get("skipped"):
            return CommandResult(result, format_job_result(result))
        return build_report_result(database, result["id"], out)
