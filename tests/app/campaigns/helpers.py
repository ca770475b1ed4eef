"""Helpers of the campaign tests."""

from app.campaigns.lifecycle import close_campaign
from app.campaigns.schemas import CampaignFilter
from app.campaigns.service import list_campaigns


def create_campaign_report(harness, **options):
    """Close all open campaigns to release their leads, then create one and return its report."""
    with harness.database.transaction() as connection:
        for campaign in list_campaigns(connection, CampaignFilter()).items:
            if campaign["status"] != "closed":
                close_campaign(connection, campaign["id"])
    return harness.run_command("campaign", "create", **options)


def list_lead_ids(report):
    """Return the customer ids of the report's leads, in rank order."""
    return [lead["customer_id"] for lead in report["leads"]]
