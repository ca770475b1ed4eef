"""The `campaign` commands that list campaigns and unread customers, or change a status."""

from typing import Annotated

from typer import Option

from app.campaigns import lifecycle, service
from app.campaigns.schemas import CampaignFilter, CampaignSummary
from app.cli import options
from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.cli.formatting import format_output_notice, format_table
from app.core.file_writers import write_table


def list_campaigns(limit: int = 100) -> CommandResult:
    """List campaigns, newest first."""
    with open_command_transaction() as connection:
        campaigns = service.list_campaigns(connection, CampaignFilter(limit=limit)).items
    return CommandResult(campaigns, format_table(campaigns, list(CampaignSummary.model_fields)))


def list_unread_customers(
    campaign_id: int, out: options.OptionalTableOutput = None
) -> CommandResult:
    """List the customers that a campaign excluded for lack of readings."""
    with open_command_transaction() as connection:
        customers = service.load_unread_customers(connection, campaign_id)
    if out:
        write_table(out, [customers])
    rows = customers.to_dicts()
    return CommandResult(rows, format_output_notice(out) or format_table(rows, customers.columns))


def approve_campaign(
    campaign_id: int, by: Annotated[str, Option(help="Your name, for the record.")]
) -> CommandResult:
    """Approve a draft, so that its leads can be assigned."""
    with open_command_transaction() as connection:
        campaign = lifecycle.approve_campaign(connection, campaign_id, by=by)
    return CommandResult(campaign, f"Campaign {campaign_id} is approved by {campaign.approved_by}.")


def close_campaign(campaign_id: int, by: options.OptionalActor = None) -> CommandResult:
    """Close a campaign, or discard a draft."""
    with open_command_transaction() as connection:
        campaign = lifecycle.close_campaign(connection, campaign_id, by=by, must_be_open=True)
    return CommandResult(campaign, f"Campaign {campaign_id} is closed, and its customers are free.")
