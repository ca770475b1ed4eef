"""The random leads of recent campaigns, and the regions that they were drawn from."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

import polars as pl
from sqlalchemy import Connection, select

from app.campaigns.fieldwork.outcomes import select_lead_outcomes
from app.campaigns.schemas import CampaignRequest
from app.campaigns.tables import campaigns, leads
from app.db.dataframes import build_in_clause, read_frame
from app.modeling.features.customer_filter import CustomerFilterSpec
from app.records.snapshot import CustomerSnapshot
from app.reporting.back_bills.acceptances import load_acceptances
from app.reporting.back_bills.tables import back_bill_acceptances
from app.reporting.losses.schemas import SampleSummary
from models.core.types import TRAINING_OUTCOMES
from models.loss_estimation.auxiliary import build_name_key

_NON_REGION_FILTERS = CustomerFilterSpec.model_fields.keys() - {"region"}


@dataclass(frozen=True)
class SamplingFrame:
    """The region keys from which a lead was drawn with equal probability."""

    # Empty for all regions.
    included: frozenset[str]
    excluded: frozenset[str] = frozenset()

    @classmethod
    def from_request(cls, request: CampaignRequest, region_key: str) -> SamplingFrame:
        """Return the frame of a random lead in `region_key`. Each quota is sampled separately."""
        if region_key in request.quotas:
            return cls(frozenset([region_key]))
        included = frozenset(name.strip().lower() for name in request.region)
        return cls(included, frozenset(request.quotas))

    def __contains__(self, region_key: str) -> bool:
        is_included = not self.included or region_key in self.included
        return is_included and region_key not in self.excluded


@dataclass(frozen=True)
class RandomSample:
    """The random inspections that an estimate can use.

    Attributes:
        rows: One per customer, with `customer_no`, `customer_id`, `region_key`, `tariff`, the
            campaign's `as_of`, `inspected_on`, `loss`, `recovered` and `billed_days`.
        frame_counts: The number of `rows` by their frame.
    """

    rows: pl.DataFrame
    frame_counts: Counter[SamplingFrame]
    summary: SampleSummary

    def count_draws(self, region_key: str) -> int:
        """Count the inspections whose frame included the region."""
        return sum(count for frame, count in self.frame_counts.items() if region_key in frame)


def load_sample(snapshot: CustomerSnapshot, since: date) -> RandomSample:
    """Load the random leads that the caller may see, of campaigns as of `since` or later."""
    rows = _load_random_leads(snapshot, since)
    # A regional caller's view of a wider campaign hides its filters.
    with snapshot.suspend_scope() as unscoped:
        requests = _load_representative_requests(unscoped.connection, rows["campaign_id"].unique())
    representative = rows.filter(pl.col("campaign_id").is_in(list(requests)))
    decided = representative.filter(pl.col("outcome").is_in(TRAINING_OUTCOMES))
    # A fixed seed draws the same customers again, after the first inspection repaired their losses.
    sample = (
        decided.sort("inspected_on", "campaign_id", "rank")
        .unique("customer_no", keep="first", maintain_order=True)
        .with_columns(build_name_key("region"), loss=pl.col("outcome") == "ntl")
    )
    frame_counts: Counter[SamplingFrame] = Counter()
    for campaign_id, region_key, count in sample.group_by("campaign_id", "region_key").len().rows():
        frame_counts[SamplingFrame.from_request(requests[campaign_id], region_key)] += count
    losses = sample.filter("loss")
    billed_days = _load_billed_days(snapshot.connection, losses["customer_no"])
    summary = SampleSummary(
        first_inspected_on=sample["inspected_on"].min(),
        last_inspected_on=sample["inspected_on"].max(),
        without_outcome=representative.height - decided.height,
        filtered=rows.height - representative.height,
        without_recovered=losses.remove(pl.col("recovered") > 0).height,
    )
    sample = sample.join(billed_days, "visit_id", "left", maintain_order="left")
    return RandomSample(sample, frame_counts, summary)


def _load_random_leads(snapshot: CustomerSnapshot, since: date) -> pl.DataFrame:
    is_recent = (campaigns.c.utility == snapshot.utility) & (campaigns.c.as_of >= since)
    outcomes = select_lead_outcomes(is_recent & (leads.c.source == "random"))
    lead = (
        outcomes.add_columns(
            campaigns.c.as_of,
            *(leads.c.customer[name].as_string().label(name) for name in ("region", "tariff")),
        )
        .subquery()
        .c
    )
    query = select(
        *lead["campaign_id", "rank", "customer_no", "customer_id", "region", "tariff", "as_of"],
        *lead["visit_id", "inspected_on", "outcome", "recovered"],
    )
    return read_frame(snapshot.connection, query)


def _load_representative_requests(
    connection: Connection, campaign_ids: Collection[int]
) -> dict[int, CampaignRequest]:
    """Return the request of each of `campaign_ids` that has no filter but by region."""
    query = select(*campaigns.c["id", "request"]).where(campaigns.c.id.in_(list(campaign_ids)))
    requests = {
        campaign_id: CampaignRequest.model_construct(**stored)
        for campaign_id, stored in connection.execute(query)
    }
    return {
        campaign_id: request
        for campaign_id, request in requests.items()
        if request.model_fields_set.isdisjoint(_NON_REGION_FILTERS)
    }


def _load_billed_days(connection: Connection, customer_nos: pl.Series) -> pl.DataFrame:
    """Return `visit_id` and `billed_days` of these customers' back-bills that are in force."""
    customer_no = back_bill_acceptances.c.customer_no
    query = select(customer_no).distinct().where(build_in_clause(customer_no, customer_nos))
    rows = [
        (str(visit_id), sum(month.days for month in acceptance.calculation.months))
        for number in connection.scalars(query).all()
        for visit_id, acceptance in load_acceptances(connection, number).in_force.items()
    ]
    return pl.DataFrame(rows, {"visit_id": pl.String, "billed_days": pl.Int32}, orient="row")
