"""Selection rates and outcomes by customer group, to detect selection bias."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial

import polars as pl

from app.campaigns.fieldwork.schemas import LeadState
from app.campaigns.schemas import Campaign
from app.core.clock import to_local_date
from app.core.errors import InvalidInputError
from app.modeling.features.attributes import (
    CustomerAttributes,
    fetch_areas,
    load_customer_attributes,
)
from app.modeling.features.inputs import (
    EncodedCustomers,
    fetch_customers,
)
from app.records.common.attributes import cast_attribute
from app.records.common.columns import normalize_column_name
from app.records.derived.customer_versions import DESCRIPTIVE_COLUMNS
from app.records.snapshot import CustomerSnapshot
from app.reporting.campaign_results.lead_money import LeadMoney
from app.reporting.campaign_results.schemas import GroupSelectionStatistics, SelectionBreakdown
from app.reporting.campaign_results.statistics import (
    compute_lead_statistics,
    compute_rate_ratio,
    format_rate_ratio,
    group_leads,
)
from models.core.types import ATTRIBUTE_PREFIX
from models.i18n.translation import gettext
from models.metrics.confidence_intervals import compute_ratio_interval
from models.point_in_time.customers import join_records_as_of

QUANTILE_COUNT = 5
MAX_GROUP_COUNT = 50
# With fewer leads, a group's confidence interval is too narrow.
MIN_GROUP_LEAD_COUNT = 5
REMAINDER_GROUP = "all others"
# The minimum effect size: with many leads, any difference is statistically significant.
MIN_REPORTED_RATIO = 1.25
GROUPABLE_FIELDS = [
    name
    for name in (*DESCRIPTIVE_COLUMNS, "contract_status", "contract_end")
    if name != "attributes"
]


def compute_selection_breakdown(
    snapshot: CustomerSnapshot,
    campaign: Campaign,
    leads: Sequence[LeadState],
    money: LeadMoney,
    attribute: str,
) -> SelectionBreakdown:
    """Return the selection rate and outcome statistics for each group of `attribute`."""
    attributes = load_customer_attributes(snapshot.connection)
    name = _resolve_attribute_name(attribute, attributes)
    lead_customer_nos = pl.Series([lead.customer_no for lead in leads], dtype=pl.Int32)
    values = _load_attribute_values(snapshot, campaign, attributes, name, lead_customer_nos)
    values = values.with_columns(is_lead=pl.col("customer_no").is_in(lead_customer_nos.implode()))
    is_numeric = values["value"].dtype.is_numeric()
    values = _group_by_quantile(values) if is_numeric else _group_by_category(values)
    group_by_customer = dict(values.filter("is_lead").select("customer_no", "group").rows())
    leads_by_group = group_leads(leads, lambda lead: group_by_customer.get(lead.customer_no))
    groups = []
    for group, customer_count in values.group_by("group", maintain_order=True).len().rows():
        statistics = compute_lead_statistics(leads_by_group.get(group, []), money)
        rate = statistics.leads / customer_count
        groups.append(
            GroupSelectionStatistics(
                **dict(statistics), group=group, customers=customer_count, selection_rate=rate
            )
        )
    overselected_group, text = _detect_selection_bias(name, groups)
    return SelectionBreakdown(attribute=name, groups=groups, leans_on=overselected_group, text=text)


def _resolve_attribute_name(attribute: str, attributes: CustomerAttributes) -> str:
    """Return the field or attribute that matches `attribute` after name normalization."""
    names = [*GROUPABLE_FIELDS, *attributes.types]
    if matches := [
        name for name in names if normalize_column_name(name) == normalize_column_name(attribute)
    ]:
        return attribute if attribute in matches else matches[0]
    raise InvalidInputError(
        gettext(
            "by={name!r} is not a customer attribute. Use one of: {names}.",
            name=attribute,
            names=", ".join(names),
        )
    )


def _load_attribute_values(
    snapshot: CustomerSnapshot,
    campaign: Campaign,
    attributes: CustomerAttributes,
    name: str,
    lead_customer_nos: pl.Series,
) -> pl.DataFrame:
    """Return `customer_no` and `value` of attribute `name`, as of the campaign's creation.

    The rows are the leads and every customer with readings of the utility. A date becomes its year.
    """
    as_of = to_local_date(campaign.created_at) + timedelta(1)
    if campaign.request.get("as_of"):
        as_of = campaign.as_of
    with snapshot.suspend_scope() as unscoped:
        areas = fetch_areas(unscoped, attributes)
    value = (
        pl.col(name)
        if name in GROUPABLE_FIELDS
        else cast_attribute(pl.col(ATTRIBUTE_PREFIX + name), attributes.types[name])
    )

    def compute_values(encoded: EncodedCustomers) -> pl.DataFrame:
        partition = encoded.partition
        partition_leads = lead_customer_nos.filter(
            lead_customer_nos.is_between(partition.first, partition.last)
        )
        read_customer_nos = encoded.readings.decode(columns=())["customer_no"]
        customer_nos = pl.concat([read_customer_nos, partition_leads]).unique()
        entities = customer_nos.to_frame().with_columns(as_of=as_of)
        versions = attributes.unpack_versions(encoded.versions.decode())
        records = join_records_as_of(entities, versions, areas=areas)
        return records.select("customer_no", value=value)

    fetch = partial(fetch_customers, snapshot, fields=DESCRIPTIVE_COLUMNS)
    values = pl.concat(snapshot.map_partitions(fetch, compute_values))
    return values.with_columns(pl.selectors.date().dt.year())


def _group_by_quantile(values: pl.DataFrame) -> pl.DataFrame:
    """Add `group`, the label of each `value`'s quantile, and sort by it.

    Tied values share a group, so there may be fewer than `QUANTILE_COUNT`, of unequal sizes.
    """
    value = pl.col("value")
    quantile = (value.rank("average") - 0.5) * QUANTILE_COUNT // value.count()
    values = values.with_columns(
        quantile=value if values["value"].drop_nulls().n_unique() <= QUANTILE_COUNT else quantile
    )
    ranges = values.drop_nulls("value").group_by("quantile").agg(low=value.min(), high=value.max())
    labels = {
        quantile: f"{low:.10g}" if low == high else f"{low:.10g} to {high:.10g}"
        for quantile, low, high in ranges.sort("quantile").rows()
    }
    if len(quantiles := list(labels)) > 1:
        labels[quantiles[0]] += " (the lowest)"
        labels[quantiles[-1]] += " (the highest)"
    group = pl.col("quantile").replace_strict(labels, default=None, return_dtype=pl.String)
    return values.sort("quantile", nulls_last=True).with_columns(group=group)


def _group_by_category(values: pl.DataFrame) -> pl.DataFrame:
    """Add `group`: `value`, or `REMAINDER_GROUP` for the values with the fewest leads."""
    values = values.with_columns(pl.col("value").cast(pl.String))
    counts = values.drop_nulls("value").group_by("value").agg(pl.sum("is_lead"), pl.len())
    ranked = counts.sort("is_lead", "len", "value", descending=[True, True, False])
    is_remainder = pl.col("value").is_in(ranked["value"].slice(MAX_GROUP_COUNT).implode())
    values = values.with_columns(
        group=pl.when(is_remainder).then(pl.lit(REMAINDER_GROUP)).otherwise("value")
    )
    return values.sort(is_remainder, "value", nulls_last=True)


def _detect_selection_bias(
    name: str, groups: Sequence[GroupSelectionStatistics]
) -> tuple[str | None, str]:
    """Return the group with a significantly higher selection rate, or None, and a summary."""
    named_groups = [group for group in groups if group.group is not None]
    if len(named_groups) < 2:
        return None, gettext("Customers do not differ in {name}, as far as it is known.", name=name)
    lead_count = sum(group.leads for group in named_groups)
    customer_count = sum(group.customers for group in named_groups)

    def get_comparison_counts(group: GroupSelectionStatistics) -> tuple[int, int, int, int]:
        return (
            group.leads,
            group.customers,
            lead_count - group.leads,
            customer_count - group.customers,
        )

    def compute_ratio_lower_bound(group: GroupSelectionStatistics) -> float:
        if group.leads < MIN_GROUP_LEAD_COUNT:
            return 0
        # Bonferroni correction for the number of groups.
        confidence = 1 - 0.05 / len(named_groups)
        return compute_ratio_interval(*get_comparison_counts(group), confidence=confidence)[0]

    top_group = max(named_groups, key=compute_ratio_lower_bound)
    ratio = compute_rate_ratio(*get_comparison_counts(top_group))
    if (
        compute_ratio_lower_bound(top_group) <= 1
        or (ratio.ratio or MIN_REPORTED_RATIO) < MIN_REPORTED_RATIO
    ):
        return None, gettext(
            "By {name}, no group was picked clearly more often than the rest.", name=name
        )
    text = gettext(
        "The campaign leans on customers whose {name} is {group}: they are {customer_share:.0%} of "
        "the customers and {lead_share:.0%} of the leads, and against the rest were picked "
        "{ratio}.",
        name=name,
        group=top_group.group,
        customer_share=top_group.customers / customer_count,
        lead_share=top_group.leads / lead_count,
        ratio=format_rate_ratio(ratio),
    )
    other_groups = [group for group in named_groups if group is not top_group]
    if top_group.decided and (decided_count := sum(group.decided for group in other_groups)):
        hit_count = sum(group.hits for group in other_groups)
        text += " " + gettext(
            "A loss was found at {hits:,} of their {decided:,} decided leads ({hit_rate:.0%}), and "
            "at {other_hits:,} of the other {other_decided:,} ({other_rate:.0%}).",
            hits=top_group.hits,
            decided=top_group.decided,
            hit_rate=top_group.hit_rate,
            other_hits=hit_count,
            other_decided=decided_count,
            other_rate=hit_count / decided_count,
        )
    return top_group.group, text
