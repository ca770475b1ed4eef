"""Reading a customer's accepted back-bills.

Whether one is in force is derived from its inspection, so a correction, a voiding and the undoing
of either need no bookkeeping.
"""

from dataclasses import dataclass
from uuid import UUID

from sqlalchemy import Connection, select

from app.records.inspections.tables import inspections
from app.reporting.back_bills.schemas import BackBillAcceptance
from app.reporting.back_bills.tables import back_bill_acceptances


@dataclass(frozen=True)
class CustomerAcceptances:
    """All acceptances of one customer, oldest first, and those in force by inspection `id`."""

    history: list[BackBillAcceptance]
    in_force: dict[UUID, BackBillAcceptance]

    def list_superseded(self, inspection_uuid: UUID) -> list[BackBillAcceptance]:
        """List the inspection's acceptances that are not in force."""
        current = self.in_force.get(inspection_uuid)
        return [
            acceptance
            for acceptance in self.history
            if acceptance.calculation.id == inspection_uuid and acceptance is not current
        ]


def load_acceptances(connection: Connection, customer_no: int) -> CustomerAcceptances:
    """Load the customer's acceptances.

    One is in force while its inspection is a loss with the same customer, utility, date and
    `recovered`. Of several, the last is.
    """
    table = back_bill_acceptances
    query = select(table, table.c.created_at.label("accepted_at")).filter_by(
        customer_no=customer_no
    )
    rows = connection.execute(query.order_by(table.c.id)).mappings()
    history = [BackBillAcceptance.model_validate(row) for row in rows]
    losses = select(*inspections.c["id", "utility", "inspected_on", "recovered"])
    loss_rows = connection.execute(losses.filter_by(customer_no=customer_no, outcome="ntl"))
    loss_keys = set(map(tuple, loss_rows))
    in_force = {}
    for acceptance in history:
        bill = acceptance.calculation
        if (bill.id, bill.utility, bill.inspected_on, bill.unbilled_energy) in loss_keys:
            in_force[bill.id] = acceptance
    return CustomerAcceptances(history, in_force)
