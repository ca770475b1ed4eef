"""The `tips` and `do-not-visit` commands."""

from typing import Annotated

from typer import Option

from app.campaigns.targeting import service
from app.campaigns.targeting.schemas import Exemption, OpenTip, Tip
from app.cli import options
from app.cli.database import open_command_transaction
from app.cli.execution import CommandResult
from app.cli.formatting import format_table
from app.core.clock import get_today
from app.db.pagination import PageRequest


def add_tip(
    customer_id: str,
    note: Annotated[str, Option()],
    utility: options.UtilityName = "electricity",
    received_on: Annotated[
        str | None, Option(metavar="YYYY-MM-DD", help="If omitted, today.")
    ] = None,
) -> CommandResult:
    """Make the customer a lead of the next campaign whose filters they meet."""
    tip = Tip(
        customer_id=customer_id,
        note=note,
        utility=utility,
        received_on=get_today() if received_on is None else received_on,
    )
    with open_command_transaction() as connection:
        stored_tip = service.add_tip(connection, tip)
    return CommandResult(stored_tip, f"This is tip {stored_tip.id}.")


def list_tips(limit: int = 1000) -> CommandResult:
    """List the tips that no inspection has followed up."""
    with open_command_transaction() as connection:
        page = service.list_tips(connection, PageRequest(limit=limit))
    tips = [OpenTip(**row) for row in page.items]
    columns = ["id", "customer_id", "utility", "received_on", "note"]
    return CommandResult(tips, format_table(tips, columns))


def remove_tip(tip_id: int) -> CommandResult:
    """Remove a tip."""
    with open_command_transaction() as connection:
        service.remove_tip(connection, tip_id)
    return CommandResult({"removed": tip_id}, f"Removed tip {tip_id}.")


def add_exemptions(
    customer_ids: list[str],
    reason: Annotated[str, Option()],
    until: options.OptionalDate = None,
) -> CommandResult:
    """Add customers to the do-not-visit list, and remove their leads that await inspection."""
    exemptions = [
        Exemption(customer_id=customer_id, reason=reason, until=until)
        for customer_id in customer_ids
    ]
    with open_command_transaction() as connection:
        service.add_exemptions(connection, exemptions, may_shorten=True)
    return CommandResult(exemptions, f"Added {len(exemptions):,} to the list.")


def list_exemptions(limit: int = 1000) -> CommandResult:
    """List the customers on the do-not-visit list."""
    with open_command_transaction() as connection:
        page = service.list_exemptions(connection, PageRequest(limit=limit))
    exemptions = [Exemption(**row) for row in page.items]
    return CommandResult(exemptions, format_table(exemptions, list(Exemption.model_fields)))


def remove_exemption(customer_id: str) -> CommandResult:
    """Remove a customer from the do-not-visit list."""
    with open_command_transaction() as connection:
        service.remove_exemption(connection, customer_id)
    return CommandResult({"removed": customer_id}, f"Removed {customer_id!r}.")
