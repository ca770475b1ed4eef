"""A client that applies a feed equals the stored state, after random overlapping transactions."""

import random
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import timedelta

import pytest
from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from app.campaigns import lifecycle
from app.campaigns.fieldwork import assignments, intake
from app.campaigns.fieldwork.schemas import LeadAssignment, LeadRemoval
from app.campaigns.lead_feed import LeadFeedRequest, list_lead_feed
from app.core.errors import MeterhoundError
from app.ingestion import inspection_review
from app.ingestion import inspections as writes
from app.ingestion.inspection_batches import store_new_inspections
from app.operations.privacy.data_subject import load_data_subject
from app.operations.privacy.table_rows import erase_rows
from app.platform.auth.scopes import CallerScope
from app.records.changes.inspection_feed import InspectionFeedRequest, list_inspection_feed
from app.records.inspections import findings, undo
from app.records.inspections.schemas import Acceptance, Inspection
from app.records.inspections.tables import inspections, submissions
from tests.app.fieldwork import TODAY, insert_draft_campaign, post_json

CUSTOMER_IDS = "abcdefgh"
STEP_COUNT = 45
PAGE_SIZE = 3


class Replica:
    """A copy of one list, which reads a page at a time, so that writes fall between its pages."""

    def __init__(self, database, list_page, key):
        self.database, self.list_page, self.key = database, list_page, key
        self.rows, self.position = {}, {}

    def read_page(self):
        """Apply the next page, and return whether it was the last."""
        with self.database.snapshot() as snapshot:
            page = self.list_page(snapshot, limit=PAGE_SIZE, **self.position)
        self.rows |= {dict(item)[self.key]: item for item in page.items}
        for tombstone in page.deleted:
            self.rows.pop(dict(tombstone)[self.key], None)
        if page.next_cursor:
            self.position["cursor"] = page.next_cursor
        else:
            self.position = {"changed_after": page.change_cursor}
        return page.next_cursor is None

    def assert_converges(self):
        # An unfinished pass ends at an earlier snapshot.
        for _ in range(2 if "cursor" in self.position else 1):
            while not self.read_page():
                pass
        with self.database.snapshot() as snapshot:
            stored = self.list_page(snapshot, limit=1000).items
        assert self.rows == {dict(item)[self.key]: item for item in stored}


def create_replicas(database):
    def replicate_inspections(database, **filters):
        def list_page(snapshot, **position):
            return list_inspection_feed(snapshot, InspectionFeedRequest(**filters, **position))

        return Replica(database, list_page, "id")

    def replicate_leads(**filters):
        def list_page(snapshot, **position):
            return list_lead_feed(snapshot, 1, LeadFeedRequest(**filters, **position))

        return Replica(database, list_page, "rank")

    return [
        replicate_inspections(database),
        replicate_inspections(database, outcome="ntl", review_status="accepted"),
        replicate_inspections(database.with_scope(CallerScope(("North",), is_viewer=False))),
        replicate_leads(),
        replicate_leads(inspector="ana"),
    ]


def apply_random_write(connection, generator, step):
    """Apply one write, and return its name. It may raise, as for a lead that is already done."""
    customer_id = generator.choice(CUSTOMER_IDS)
    visit = Inspection(
        customer_id=customer_id,
        # Writers of one day share a lock.
        inspected_on=TODAY - timedelta(generator.randrange(20)),
        outcome=generator.choice(["ntl", "ntl", "clean", "no_access"]),
        finding="code 7",
        utility="electricity",
        inspection_id=f"visit {step}",
    )
    stored = connection.execute(select(inspections).order_by("inspection_id")).all()
    submitted = connection.scalars(select(submissions.c.inspection_id).order_by("inspection_id"))
    pending_key = generator.choice(submitted.all() or ["none"])
    row = generator.choice(stored) if stored else None
    actions = {
        "post": lambda: store_new_inspections(connection, [(visit, "billing")]),
        "submit": lambda: intake.receive_outcome(
            connection, "ben", visit.model_copy(update={"customer_id": "unknown"})
        ),
        "accept": lambda: inspection_review.accept_outcome(
            connection, pending_key, Acceptance(customer_id=customer_id), "office"
        ),
        "reject": lambda: inspection_review.reject_outcome(connection, pending_key, "office"),
        "correct": lambda: writes.correct_inspection(connection, row.id, visit, "office"),
        "void": lambda: writes.void_inspection(connection, row.id, "office"),
        "undo": lambda: undo.undo_import(connection, row.import_id),
        "map": lambda: findings.set_finding(connection, "code 7", generator.choice(["MT", "BM"])),
        "assign": lambda: assignments.assign_leads(
            connection,
            1,
            LeadAssignment(inspectors=[generator.choice(["ana", "ben"])], customers=[customer_id]),
        ),
        "remove": lambda: assignments.remove_leads(
            connection, 1, LeadRemoval(customers=[customer_id], reason="Gone"), removed_by="office"
        ),
    }
    name = generator.choice([*actions, "post", "post"]) if row else "post"
    actions[name]()
    return name


@pytest.mark.parametrize("seed", [1])
def test_replicas_converge_on_the_stored_state(empty_app, seed):
    generator = random.Random(seed)
    regions = ["North", "South"] * 4
    customers = [
        {"customer_id": customer_id, "region": region}
        for customer_id, region in zip(CUSTOMER_IDS, regions, strict=True)
    ]
    empty_app.http.post("/v1/customers", json=customers).raise_for_status()
    campaign = insert_draft_campaign(empty_app, [{"customer_id": name} for name in CUSTOMER_IDS])
    post_json(empty_app.http, f"{campaign}/approve")
    for name in ("ana", "ben"):
        empty_app.create_client("inspector", name)
    replicas = create_replicas(empty_app.database)
    # One thread drives every writer, so a write that would wait for another one fails instead.
    database = empty_app.database.with_session_settings(lock_timeout="1ms")
    applied = Counter()
    with ExitStack() as stack:
        writers = [stack.enter_context(database.engine.connect()) for _ in range(3)]
        for step in range(STEP_COUNT):
            writer = generator.choice(writers)
            with suppress(MeterhoundError, OperationalError), writer.begin_nested():
                applied[apply_random_write(writer, generator, step)] += 1
            writer = generator.choice(writers)
            writer.commit() if generator.random() < 0.9 else writer.rollback()
            generator.choice(replicas).read_page()
            if step == STEP_COUNT // 2:
                for replica in replicas:
                    replica.assert_converges()
        for writer in writers:
            writer.commit()
    assert len(applied) >= 7, applied
    with database.transaction() as connection:
        lifecycle.close_campaign(connection, 1)
        # A customer of the South: an erasure in the North makes its replica start again.
        erase_rows(connection, load_data_subject(connection, 2))
    for replica in replicas:
        replica.assert_converges()
