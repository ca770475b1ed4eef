"""The rules that decide which customers are eligible for a campaign."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from functools import partial
from typing import Any, Protocol

import polars as pl
from sqlalchemy import Connection, Select, or_, select

from app.campaigns.fieldwork.removals import select_manual_removals
from app.campaigns.follow_up.service import find_leads
from app.campaigns.schemas import CampaignRequest, EligibilityCounts
from app.campaigns.tables import leads
from app.campaigns.targeting.service import select_active_exemptions, select_open_tips
from app.campaigns.targeting.tables import tips
from app.core.clock import get_today
from app.db.dataframes import read_frame
from app.modeling.features.attributes import load_customer_attributes
from app.modeling.scoring.runs import StoredRun
from app.records.inspections.tables import IS_NOT_PRESUMED, inspections
from app.records.snapshot import CustomerSnapshot

MAX_READING_AGE = timedelta(365)
_STATUS_TYPE = pl.Enum(list(EligibilityCounts.model_fields))


class ScoringContext(Protocol):
    """The customers and date of a set of scores. A replay has these, but no `Scorer`."""

    @property
    def snapshot(self) -> CustomerSnapshot: ...
    @property
    def as_of(self) -> date: ...
    @property
    def is_point_in_time(self) -> bool: ...


class Eligibility:
    """Applies a request's filters, and gives each matching customer an eligibility `status`.

    The statuses are field names of `EligibilityCounts`. Open campaigns, removals, exemptions and
    tips are read on `connection`. Without one, as in a replay, they are ignored. With
    `follow_up`, only the customers in `follow_ups` match, which has the `why` of each.
    """

    def __init__(
        self,
        context: ScoringContext,
        request: CampaignRequest,
        connection: Connection | None = None,
    ) -> None:
        attribute_types = load_customer_attributes(context.snapshot.connection).types
        self._predicate = request.to_predicate(attribute_types) & pl.col("supplied")
        self.follow_ups = find_leads(context.snapshot) if request.follow_up else {}
        if request.follow_up:
            self._predicate &= pl.col("customer_no").is_in(list(self.follow_ups))
        has_stale_readings = pl.col("has_contract") & (
            pl.col("last_read_on") < context.as_of - MAX_READING_AGE
        )
        is_unread = (pl.col("read_by_then").is_null() | has_stale_readings) & (
            not request.include_unread
        )
        open_tips = select_open_tips().where(tips.c.utility == request.utility).order_by(tips.c.id)
        if context.is_point_in_time:
            open_tips = open_tips.where(tips.c.received_on < context.as_of)
        self.tips: dict[int, str] = {}
        if connection and request.tips:
            self.tips = {tip.customer_no: tip.note for tip in connection.execute(open_tips)}
        held = select(leads.c.customer_no).filter_by(utility=request.utility, held=True)
        is_held = _build_membership_expression(connection, held)
        is_exempt = _build_membership_expression(connection, select_active_exemptions())
        is_recently_inspected = _build_membership_expression(
            context.snapshot.connection, _select_recently_inspected(context, request.rest_days)
        )
        is_recently_removed = _build_membership_expression(
            connection, _select_recently_removed(request)
        )
        status = partial(pl.lit, dtype=_STATUS_TYPE)
        self._status = (
            pl.when(is_exempt).then(status("do_not_visit"))
            .when(is_held).then(status("in_open_campaigns"))
            .when(is_recently_removed).then(status("recently_removed"))
            # A tip is newer than the last inspection, and needs no readings.
            .when(pl.col("customer_no").is_in(list(self.tips))).then(status("eligible"))
            .when(is_recently_inspected).then(status("recently_inspected"))
            .when(is_unread).then(status("unread"))
            .otherwise(status("eligible"))
        )  # fmt: skip

    def iter_matching_scores(
        self, run: StoredRun, columns: Sequence[str]
    ) -> Iterator[pl.DataFrame]:
        """Yield batches of the run's scores that match the filters, with `columns` and `status`."""
        required_columns = (
            *self._predicate.meta.root_names(),
            *self._status.meta.root_names(),
            *columns,
        )
        batches = run.iter_batches(sorted(set(required_columns)), ordered=False)
        return map(self.filter_and_classify, batches)

    def filter_and_classify(self, scores: pl.DataFrame) -> pl.DataFrame:
        """Return the rows of `scores` that match the filters, with a `status` column.

        `scores` has `customer_no`, `supplied`, `has_contract`, `last_read_on`, `read_by_then` and
        the columns that the filters name.
        """
        return scores.filter(self._predicate).with_columns(status=self._status)


def _build_membership_expression(
    connection: Connection | None, query: Select[*tuple[Any, ...]]
) -> pl.Expr:
    """Build an expression for whether `customer_no` is in the result of `query`."""
    if connection is None:
        return pl.lit(False)
    customers = read_frame(connection, query.with_only_columns(query.selected_columns.customer_no))
    return pl.col("customer_no").is_in(customers["customer_no"].implode())


def _select_recently_removed(request: CampaignRequest) -> Select[int]:
    """Select customers whose lead the office removed within `rest_days`, with no tip since."""
    removal = select_manual_removals().subquery().c
    newer_tips = select_open_tips().where(
        tips.c.customer_no == removal.customer_no,
        tips.c.utility == removal.utility,
        tips.c.received_on > removal.removed_on,
    )
    query = select(removal.customer_no).where(
        removal.utility == request.utility,
        removal.removal_cause == "office",
        removal.removed_on > get_today() - timedelta(request.rest_days),
    )
    return query.where(~newer_tips.exists()) if request.tips else query


def _select_recently_inspected(context: ScoringContext, rest_days: int) -> Select[int]:
    """Select customers inspected within `rest_days` of `as_of`, or of today, which may be later."""
    cooldown = timedelta(rest_days)
    as_of = context.as_of
    inspection = inspections.c
    spans = [(as_of - cooldown, as_of - timedelta(1))]
    if rest_days and not context.is_point_in_time:
        spans += [(as_of, as_of + cooldown), (get_today() - cooldown, date.max)]
    is_recent = or_(*(inspection.inspected_on.between(*span) for span in spans))
    return select(inspection.customer_no).where(
        inspection.utility == context.snapshot.utility,
        inspection.outcome != "no_access",
        is_recent,
        IS_NOT_PRESUMED,
    )
